//! The pages of a Delta Sharing listing. Power BI never asks for a second page, so a listing without
//! `maxResults` is whole, as far as one response holds.

use headgate_catalog::{Page, PageRequest};
use headgate_model::{ApiError, Result};
use headgate_protocol::json::write_line;
use headgate_protocol::resources::Listing;
use serde::Serialize;

use crate::access::Caller;
use crate::reply::Reply;
use crate::request::RequestContext;
use crate::state::ApiState;
use crate::token_signer::{TokenBinding, TokenKind};

/// The most items in one read of the catalog, and in a page whose size the client chose.
const LARGEST_PAGE: usize = 500;
/// Lambda's limit on a response that is not streamed, less room for its headers and a page token.
const RESPONSE_BYTES: usize = (6 << 20) - (16 << 10);

/// One request for a listing: where it begins, and how many items it asks for.
pub struct Pager<'a> {
    state: &'a ApiState,
    binding: TokenBinding,
    after: Option<String>,
    max_results: Option<usize>,
}

impl<'a> Pager<'a> {
    /// Reads the request's paging parameters. `listed` names the listing, so that its page tokens are valid for no
    /// other.
    pub async fn new(
        state: &'a ApiState,
        request: &RequestContext,
        caller: &Caller,
        listed: &impl Serialize,
    ) -> Result<Self> {
        let binding = TokenBinding::new(&(caller.recipient().id, listed))?;
        let max_results = request.page_size("maxResults")?.and_then(|size| usize::try_from(size).ok());
        let after = match request.parameter("pageToken") {
            Some(token) => state.token_signer().await?.verify(TokenKind::Listing, &binding, token)?,
            None => None,
        };
        Ok(Self { state, binding, after, max_results })
    }

    /// Answers with one page of the listing. `read` returns one page of the catalog, converted to the listing's items.
    pub async fn reply<T: Serialize, F>(self, read: impl Fn(PageRequest) -> F) -> Result<Reply>
    where
        F: Future<Output = Result<Page<T>>>,
    {
        let (items, rest) = gather(self.after, self.max_results, RESPONSE_BYTES, read).await?;
        let next_page_token = match rest {
            Rest::After(after) => {
                Some(self.state.token_signer().await?.sign(TokenKind::Listing, &self.binding, &after)?)
            }
            Rest::Nothing => None,
        };
        Reply::json(&Listing { items, next_page_token })
    }
}

/// The part of a listing that remains after a response.
#[derive(Debug, PartialEq)]
enum Rest {
    Nothing,
    /// The items after this key remain, or all of them if there is no key.
    After(Option<String>),
}

/// Reads pages of the catalog until it has `max_results` items, or as many as fit into `room` bytes.
async fn gather<T: Serialize, F>(
    mut after: Option<String>,
    max_results: Option<usize>,
    mut room: usize,
    read: impl Fn(PageRequest) -> F,
) -> Result<(Vec<T>, Rest)>
where
    F: Future<Output = Result<Page<T>>>,
{
    let mut size = max_results.unwrap_or(LARGEST_PAGE).clamp(1, LARGEST_PAGE);
    let mut gathered = Vec::new();
    loop {
        let Page { items, next } = read(PageRequest { size, after: after.clone() }).await?;
        // `maxResults=0` asks for no items, only whether there are any.
        if max_results == Some(0) {
            let has_more = next.is_some() || !items.is_empty();
            return Ok((gathered, if has_more { Rest::After(after) } else { Rest::Nothing }));
        }
        let Some(room_left) = room.checked_sub(bytes_in_response(&items)?) else {
            if size == 1 {
                return Ok((gathered, Rest::After(after)));
            }
            // The catalog gives a key for the end of a page only, so a shorter page is read.
            size /= 2;
            continue;
        };
        room = room_left;
        gathered.extend(items);
        after = next;
        if after.is_none() {
            return Ok((gathered, Rest::Nothing));
        }
        if max_results.is_some() {
            return Ok((gathered, Rest::After(after)));
        }
    }
}

/// Counts the bytes that the items add to a response. Lambda's limit is on a JSON document that holds the body as a
/// string, where quotes and backslashes are escaped.
fn bytes_in_response<T: Serialize>(items: &[T]) -> Result<usize> {
    let mut text = Vec::new();
    items.iter().try_for_each(|item| write_line(&mut text, item)).map_err(ApiError::internal)?;
    Ok(text.len() + text.iter().filter(|byte| matches!(byte, b'"' | b'\\')).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size of one test item in a response: four digits, two escaped quotes and a comma.
    const ITEM_BYTES: usize = 9;

    async fn listing(count: usize, max_results: Option<usize>, room: usize) -> (usize, Rest) {
        let all = &Vec::from_iter((0..count).map(|number| format!("{number:04}")));
        let read = |PageRequest { size, after }| async move {
            let rest = Vec::from_iter(all.iter().filter(|item| Some(*item) > after.as_ref()).cloned());
            let next = (rest.len() > size).then(|| rest[size - 1].clone());
            Ok(Page { items: rest.into_iter().take(size).collect(), next })
        };
        let (items, rest) = gather(None, max_results, room, read).await.unwrap();
        assert_eq!(items, all[..items.len()]);
        (items.len(), rest)
    }

    fn after(key: &str) -> Rest {
        Rest::After(Some(key.to_owned()))
    }

    #[tokio::test]
    async fn a_listing_without_a_size_is_whole_as_far_as_there_is_room() {
        for count in [0, 499, 500, 501, 1234] {
            assert_eq!(listing(count, None, count * ITEM_BYTES).await, (count, Rest::Nothing));
        }
        assert_eq!(listing(1234, None, 1234 * ITEM_BYTES - 1).await, (1233, after("1232")));
    }

    #[tokio::test]
    async fn a_page_of_a_chosen_size_has_at_most_that_many_and_no_more_than_fit() {
        assert_eq!(listing(501, Some(500), usize::MAX).await, (500, after("0499")));
        assert_eq!(listing(501, Some(501), usize::MAX).await, (500, after("0499")));
        assert_eq!(listing(501, Some(8), 7 * ITEM_BYTES).await, (4, after("0003")));
        assert_eq!(listing(1, Some(0), usize::MAX).await, (0, Rest::After(None)));
        assert_eq!(listing(0, Some(0), usize::MAX).await, (0, Rest::Nothing));
    }
}
