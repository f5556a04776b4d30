"""These tests cover failing services, damaged files and races.

Under throttling, errors, resets, stalls, short bodies, conflicts and killed functions, a client must get the right rows
or an error, and nobody may get in while the access check fails. During commits, checkpoints, clean-up, `VACUUM` and the
emptying of the caches, a reader must get one committed version. Damage must give an error or the right rows, in bounded
memory and in the same process. The tests report a library's panic, though the functions catch it and answer 500.

`TEST_DEPTH=20` makes twenty times the rounds and flipped bits. A seed repeats a schedule of faults, but which of
several parallel calls a fault hits can still vary."""
