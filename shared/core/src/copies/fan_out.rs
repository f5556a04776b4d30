//! Translating many files. A large job is cut into parts, which further workers take up under
//! leases of their own. The first worker takes parts too, so it never waits for one that is not running.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use headgate_api::{ApiError, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::ledger::Book;
use super::translate::{Translator, Unit};
use crate::digest::Digest;
use crate::jobs::{JobEvent, Principal};
use crate::offer::Offer;
use crate::policy::{Layout, Shape};
use crate::table::{DataFile, Header};

const PART_BYTES: u64 = 512 << 20;
const FILES_IN_FLIGHT: usize = 16;
/// Keeps an event within Lambda's limit.
const MOST_PARTS_PER_HELPER: usize = 4000;

/// By the position of the unit.
type Results = Vec<(u64, DataFile)>;

#[derive(Serialize, Deserialize)]
struct Part {
    headers: Vec<(String, Layout)>,
    units: Vec<Unit>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Assist {
    pub principal: Principal,
    folder: Digest,
    epoch: Uuid,
    parts: Vec<Digest>,
}

/// Gives `keep` each file that the recipient gets, in no order.
pub async fn translate_all(
    offer: &Offer,
    translator: &Translator,
    units: impl Stream<Item = Result<Unit>>,
    mut keep: impl FnMut(u64, DataFile) -> Result<()>,
) -> Result<()> {
    let (mut units, mut parts, mut pending, mut bytes) = (std::pin::pin!(units), Vec::new(), Vec::new(), 0);
    while let Some(mut unit) = units.try_next().await? {
        match translator.decide(&unit)? {
            Some(file) => file.into_iter().try_for_each(|file| keep(unit.position, file))?,
            None => {
                if pending.len() >= offer.tables.part_files || bytes >= PART_BYTES {
                    parts.push(write_part(translator, std::mem::take(&mut pending)).await?);
                    bytes = 0;
                }
                bytes = bytes.saturating_add(unit.file.size);
                unit.file = unit.file.detached();
                pending.push(unit);
                offer.wait.progress.expect(1);
            }
        }
    }
    let mut keep_all = |results: Results| results.into_iter().try_for_each(|(position, file)| keep(position, file));
    if parts.is_empty() {
        return keep_all(translate_part(offer, translator, pending).await?);
    }
    parts.push(write_part(translator, pending).await?);
    start_helpers(offer, translator.book, &parts).await;
    while !parts.is_empty() {
        let mut running = Vec::new();
        // The helpers begin at the other end.
        for (name, files) in parts.into_iter().rev() {
            let done_before = offer.wait.progress.get().done;
            match attempt(offer, translator.book, name).await? {
                Some(results) => {
                    offer.wait.progress.reach(done_before + files);
                    keep_all(results)?;
                }
                None => running.push((name, files)),
            }
        }
        parts = running;
        tokio::time::sleep(Duration::from_millis(if parts.is_empty() { 0 } else { 250 })).await;
    }
    Ok(())
}

/// Named by its content, so that a job which is started again finds the parts that are done.
async fn write_part(translator: &Translator, units: Vec<Unit>) -> Result<(Digest, u64)> {
    let headers =
        translator.shapes.iter().map(|compiled| Ok((compiled.shape.source.to_text()?, compiled.shape.layout)));
    let part = Part { headers: headers.collect::<Result<_>>()?, units };
    let name = Digest::of(&part)?;
    translator.book.write(&format!("part-{name}"), &part).await?;
    Ok((name, part.units.len() as u64))
}

async fn start_helpers(offer: &Offer, book: Book, parts: &[(Digest, u64)]) {
    let events = helpers_shares(parts, offer.tables.job_workers).map(|share| {
        let parts = share.iter().take(MOST_PARTS_PER_HELPER).map(|(name, _)| *name).collect();
        let assist = Assist { principal: offer.principal(), folder: book.ledger.folder, epoch: book.epoch, parts };
        offer.tables.jobs.start(JobEvent::Assist { assist })
    });
    // The parts of a helper that does not start are left to this worker.
    drop(futures::future::join_all(Vec::from_iter(events)).await);
}

/// The parts for each helper. The first worker counts among `workers`, and keeps the last part for itself.
fn helpers_shares<T>(parts: &[T], workers: usize) -> impl Iterator<Item = &[T]> {
    let helpers = workers.saturating_sub(1);
    let for_helpers = parts.split_last().map_or(&[][..], |(_, others)| others);
    for_helpers.chunks(for_helpers.len().div_ceil(helpers.max(1)).max(1)).take(helpers)
}

pub async fn assist(offer: &Offer, Assist { folder, epoch, parts, .. }: Assist) -> Result<()> {
    for name in parts.into_iter().filter(|_| folder == offer.ledger.folder) {
        if offer.wait.is_over() {
            break;
        }
        attempt(offer, offer.ledger.book(epoch), name).await?;
    }
    Ok(())
}

/// `None` while another worker has the part.
async fn attempt(offer: &Offer, book: Book, name: Digest) -> Result<Option<Results>> {
    let done = format!("done-{name}");
    if let Some(results) = book.read(&done).await? {
        return Ok(Some(results));
    }
    let work = async {
        let part = book.read(&format!("part-{name}")).await?;
        let Part { headers, units } = part.ok_or_else(|| ApiError::unavailable("a part of a job was deleted"))?;
        let (source, slice) = offer.table()?;
        let shape = |(header, layout): &(String, Layout)| {
            Shape::new(slice, &Arc::new(Header::from_text(header)?), *layout).map(Arc::new)
        };
        let shapes = headers.iter().map(shape).collect::<Result<_>>()?;
        let translator = Translator::new(book, offer.tables.rewriter()?, &source.roots, shapes)?;
        book.write(&done, &translate_part(offer, &translator, units).await?).await
    };
    let id = format!("part-{}", Digest::of(&(book.epoch, name))?);
    match offer.tables.jobs.attempt(&id, String::new(), &offer.wait.progress, work.boxed()).await? {
        true => book.read(&done).await,
        false => Ok(None),
    }
}

async fn translate_part(offer: &Offer, translator: &Translator, units: Vec<Unit>) -> Result<Results> {
    let translate = |unit: Unit| async move { Result::Ok((unit.position, translator.translate(&unit).await?)) };
    let mut translated = stream::iter(units).map(translate).buffer_unordered(FILES_IN_FLIGHT);
    let (mut results, mut copies) = (Vec::new(), Vec::new());
    while let Some((position, (file, copy))) = translated.try_next().await? {
        results.extend(file.map(|file| (position, file)));
        copies.extend(copy);
        offer.wait.progress.advance(1);
    }
    translator.book.record(&copies).await?;
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::helpers_shares;

    #[test]
    fn a_job_takes_no_more_workers_than_it_may_or_than_it_has_parts() {
        let shares = |parts: usize, workers| {
            Vec::from_iter(helpers_shares(&Vec::from_iter(0..parts), workers).map(<[usize]>::to_vec))
        };
        assert_eq!(shares(3, 4), [[0], [1]]);
        assert_eq!(shares(4, 4), [[0], [1], [2]]);
        assert_eq!(shares(5, 4), [[0, 1], [2, 3]]);
        assert_eq!(shares(4, 2), [[0, 1, 2]]);
        assert!(shares(4, 1).is_empty() && shares(4, 0).is_empty() && shares(1, 4).is_empty());
        assert_eq!(shares(1000, 4).len(), 3);
        assert_eq!(shares(1000, 4).concat(), Vec::from_iter(0..999));
    }
}
