//! Sorts cycle records, which may come in any order, into the episodes of each row of a report.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use billhook_pipe::record::{Cycle, Record};

use super::episode::{Episode, Step};
use super::summary;
use crate::Table;

type Identity = (String, Option<u64>, Option<u64>, u64);

pub struct LogTrials {
    by: Vec<String>,
    /// Whether any record has each of `by`.
    seen: Vec<bool>,
    /// In the order of first appearance, each with its values of `by`.
    episodes: Vec<(Vec<Option<String>>, Episode)>,
    index: HashMap<Identity, usize>,
}

impl LogTrials {
    /// Reads every record, for a report with a row for each value of the fields `by`.
    pub fn read(records: impl Iterator<Item = Result<Record>>, by: &[String]) -> Result<Self> {
        let mut trials =
            Self { by: by.to_vec(), seen: vec![false; by.len()], episodes: Vec::new(), index: HashMap::new() };
        for record in records {
            trials.add(&record?)?;
        }
        if let Some(unseen) = trials.seen.iter().position(|seen| !seen).filter(|_| !trials.episodes.is_empty()) {
            bail!("no record has the field {:?}; check --by", by[unseen]);
        }
        trials.episodes.iter_mut().try_for_each(|(_, episode)| episode.close())?;
        Ok(trials)
    }

    /// Things that don't stop a report, but that its reader should know.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.episodes.iter().filter_map(|(_, episode)| episode.gap())
    }

    pub fn table(&self, pooled: bool) -> Table {
        let (mut rows, mut index) = (Vec::<(_, Vec<&Episode>)>::new(), HashMap::new());
        for (values, episode) in &self.episodes {
            let row = *index.entry(values).or_insert_with(|| {
                rows.push((values.clone(), Vec::new()));
                rows.len() - 1
            });
            rows[row].1.push(episode);
        }
        let summarise = if pooled { summary::pooled } else { summary::per_episode };
        let rows = rows.into_iter().map(|(values, episodes)| (values, summarise(&episodes)));
        Table::new(self.by.clone(), &summary::COLUMNS, rows.collect())
    }

    fn add(&mut self, record: &Record) -> Result<()> {
        let cycle = Cycle::from_record(record)?;
        let values: Vec<_> = self.by.iter().map(|field| record.text(field)).collect();
        self.seen.iter_mut().zip(&self.by).for_each(|(seen, field)| *seen = *seen || record.has(field));
        let step = Step::new(&cycle, record.place());
        let identity = (cycle.policy.clone(), cycle.run, cycle.seed, cycle.episode);
        let index = *self.index.entry(identity).or_insert_with(|| {
            self.episodes.push((values.clone(), Episode::new(&cycle)));
            self.episodes.len() - 1
        });
        let (own_values, episode) = &mut self.episodes[index];
        if let Some(field) = (0..values.len()).find(|&field| values[field] != own_values[field]) {
            let complaint = format!("unlike earlier in {}; give each trial its own episode number", episode.name);
            return Err(record.fault(&self.by[field], &complaint));
        }
        ensure!(
            cycle.inventory == episode.inventory,
            "{}: inventory is {}, but {} began with {}; it is the count at the start, and each trial needs its own episode number",
            record.place(),
            cycle.inventory,
            episode.name,
            episode.inventory
        );
        episode.steps.push(step);
        Ok(())
    }
}
