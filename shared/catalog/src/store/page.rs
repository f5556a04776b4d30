//! Paging through the records under one partition key.

#[derive(Clone, Debug)]
pub struct PageRequest {
    pub size: usize,
    pub after: Option<String>,
}

impl PageRequest {
    pub fn first(size: usize) -> Self {
        Self { size, after: None }
    }
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `after` of the next page.
    pub next: Option<String>,
}
