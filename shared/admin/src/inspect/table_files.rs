//! The files of a table's latest version, and which of them the worker would copy in a given form.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use headgate_core::clients::{Depth, FooterFindings, FooterReader, ReadBy, sample};
use headgate_model::Result;
use headgate_model::records::Table;
use headgate_snapshot::SourceTable;
use headgate_storage::{DataReader, Storage};
use headgate_table::choice::{CopyLimit, FileChoice, Reader, SharingTerms, TableFacts, choose_files};
use headgate_table::policy::PolicyPlan;
use headgate_table::{
    DataFile, Defects, FileForm, InspectedFile, LogFindings, TableConfiguration, Totals, outside_roots,
};
use headgate_worker::{FOOTERS_IN_FLIGHT, FileJudge, Judgement, SourceFile};

use super::decision::{Bound, ClientKind, Copies};

/// The most footers that a quick report reads, apart from its samples.
const QUICK_FOOTERS: usize = 2000;
const HIDDEN_BY_POLICY: &str = "a column list, a filter or a mask hides part of its files";

/// The terms and the clients for which a table is judged.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub terms: SharingTerms<'a>,
    /// Whether the policy still asks for a recipient's properties, so that the answer must hold for any recipient.
    pub is_for_anyone: bool,
    pub clients: &'a [ClientKind],
    pub effort: Effort,
}

/// How much may be read to judge a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Where many footers would have to be read, the log gives an upper bound instead.
    Quick,
    /// Every footer is read.
    Thorough,
}

/// A table's latest version, and the question that is asked about it.
pub struct TableFiles<'a> {
    pub storage: &'a Storage,
    pub source: SourceTable,
    pub config: Arc<TableConfiguration>,
    pub files: Vec<DataFile>,
    pub findings: LogFindings,
    pub question: Question<'a>,
    totals: Totals,
    unspent_footers: AtomicUsize,
}

/// The outcome of judging every file in one form.
pub struct JudgedFiles<'a> {
    pub plan: Arc<PolicyPlan>,
    /// The source files of which the recipient gets anything.
    pub admitted: Vec<&'a DataFile>,
    pub copies: Copies,
    /// How many of the files that are not copied have a deletion vector.
    pub kept_vectors: u64,
}

impl<'a> TableFiles<'a> {
    pub async fn read(storage: &'a Storage, table: &Table, question: Question<'a>) -> Result<Self> {
        let source = SourceTable::new(storage, table);
        let replayed = source.log.replay(&source.log.latest(None).await?).await?;
        let files: Vec<DataFile> = replayed.files.collect::<Result<_>>()?;
        let config = Arc::new(replayed.config);
        let totals = Totals::of(&files, &source.roots);
        if totals.files_outside > 0 && question.terms.policy.is_whole() {
            return Err(outside_roots());
        }
        let findings = LogFindings::of(&config, &files);
        let unspent_footers =
            AtomicUsize::new(if question.effort == Effort::Quick { QUICK_FOOTERS } else { usize::MAX });
        Ok(Self { storage, source, config, files, findings, question, totals, unspent_footers })
    }

    pub fn facts_from_log(&self) -> TableFacts {
        TableFacts::from_log(&self.config, self.totals, self.findings)
    }

    /// The choice of files if there were no limit, so that the copies can be counted also where it refuses them.
    pub fn choose_without_limit(&self, facts: &TableFacts, reader: Reader<'_>) -> Result<FileChoice> {
        choose_files(facts, SharingTerms { copy_limit: CopyLimit::default(), ..self.question.terms }, reader)
    }

    /// Takes this many footers from the allowance, if it has them.
    pub fn may_read(&self, footers: usize) -> bool {
        let left = self.unspent_footers.load(Ordering::Relaxed).checked_sub(footers);
        left.inspect(|left| self.unspent_footers.store(*left, Ordering::Relaxed)).is_some()
    }

    /// Reads the footers of these files, in order.
    pub fn inspect<'f>(
        &'f self,
        files: Vec<&'f DataFile>,
        searches_times: bool,
    ) -> impl Stream<Item = Result<(&'f DataFile, InspectedFile)>> + 'f {
        let (data, config) = (self.data(), &*self.config);
        let inspect = move |file| async move { Ok((file, data.inspect(config, file, searches_times).await?)) };
        stream::iter(files).map(inspect).buffered(FOOTERS_IN_FLIGHT)
    }

    /// The findings in every file. A quick report goes by a sample if a request would leave the files to the worker.
    pub async fn footer_findings(&self, depth: Depth) -> Result<FooterFindings> {
        let by = if self.question.effort == Effort::Quick { ReadBy::Request } else { ReadBy::Worker };
        let reader = FooterReader { data: self.data(), config: &self.config, depth, by };
        let all = Vec::from_iter(&self.files);
        match reader.findings_in(all).await? {
            Some(findings) => Ok(findings),
            None => {
                let positions = sample::candidates(self.files.len() as u64);
                reader.findings_in_sample(positions.iter().filter_map(|at| self.files.get(at as usize)).collect()).await
            }
        }
    }

    /// Judges the files as the worker does: first by the log, and then by the footers of those that it leaves in doubt.
    pub async fn judge(&self, form: FileForm) -> Result<JudgedFiles<'_>> {
        let Question { terms, is_for_anyone, .. } = self.question;
        let plan = Arc::new(PolicyPlan::new(terms.policy, &self.config, form)?);
        let all = Vec::from_iter(&self.files);
        let reason = if plan.only_selects { plan.form().reason() } else { HIDDEN_BY_POLICY.to_owned() };
        // A file with no hidden row, or with no visible one, turns out to need no copy once it has been read.
        let bound = (is_for_anyone || plan.has_conditions_on_rows()).then_some(Bound::Policy);
        let mut copies = Copies::of([], &reason, bound);
        if terms.policy.is_whole() && !form.may_have_copies() {
            return Ok(JudgedFiles { plan, admitted: all, copies, kept_vectors: self.totals.files_with_vectors });
        }
        if is_for_anyone && !plan.only_selects {
            return Ok(JudgedFiles {
                plan,
                admitted: all,
                copies: Copies::of(&self.files, &reason, bound),
                kept_vectors: 0,
            });
        }

        let Defects { dropped_columns, spark_times, python_faults, .. } = form.replaces;
        let in_log = Defects { dropped_columns: false, spark_times: false, python_faults: false, ..form.replaces };
        let (mut admitted, mut in_doubt, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for (file, is_copied) in self.judge_each(all, FileForm { replaces: in_log, ..form }).await? {
            admitted.push(file);
            let may_have_times = || spark_times && LogFindings::of(&self.config, [file]).allow_spark_times();
            match is_copied {
                true => copies.add(file),
                false if dropped_columns || python_faults || may_have_times() => in_doubt.push(file),
                false => kept.push(file),
            }
        }
        if self.may_read(in_doubt.len()) {
            for (file, is_copied) in self.judge_each(in_doubt, form).await? {
                if is_copied { copies.add(file) } else { kept.push(file) }
            }
        } else {
            in_doubt.into_iter().for_each(|file| copies.add(file));
            copies.bound = Some(Bound::UnreadFooters);
        }
        let kept_vectors = kept.iter().filter(|file| file.vector.is_some()).count() as u64;
        Ok(JudgedFiles { plan, admitted, copies, kept_vectors })
    }

    /// Returns the files that are not hidden, each with whether it is copied.
    async fn judge_each<'f>(&self, files: Vec<&'f DataFile>, form: FileForm) -> Result<Vec<(&'f DataFile, bool)>> {
        // Some recipient may have any partition.
        let policy = if self.question.is_for_anyone { Arc::default() } else { Arc::clone(self.question.terms.policy) };
        let judge = &FileJudge::new(self.data(), vec![Arc::new(PolicyPlan::new(&policy, &self.config, form)?)])?;
        let judge_one = |file: &'f DataFile| async move {
            Result::Ok(match judge.judge(&SourceFile::live(file.clone())).await? {
                Judgement::Hidden => None,
                Judgement::Original(_) | Judgement::OriginalWithVector => Some((file, false)),
                Judgement::Copy => Some((file, true)),
            })
        };
        let judged: Vec<_> = stream::iter(files).map(judge_one).buffered(FOOTERS_IN_FLIGHT).try_collect().await?;
        Ok(judged.into_iter().flatten().collect())
    }

    fn data(&self) -> DataReader<'_> {
        DataReader { storage: self.storage, roots: &self.source.roots }
    }
}
