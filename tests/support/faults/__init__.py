"""This package injects faults into calls to AWS, damages files and provokes races."""
