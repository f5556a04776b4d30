//! Paging through the records under one partition key.

/// The size of a page to read, and where it begins.
#[derive(Clone, Debug)]
pub struct PageRequest {
    pub size: usize,
    /// The sort key after which the page begins, or `None` for the first page.
    pub after: Option<String>,
}

impl PageRequest {
    pub fn first(size: usize) -> Self {
        Self { size, after: None }
    }
}

/// One page of records.
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The [`PageRequest::after`] of the next page, or `None` if this is the last.
    pub next: Option<String>,
}
