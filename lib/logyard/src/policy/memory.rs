//! Where grasps have just failed.

use std::path::Path;

use anyhow::{Context, Result};
use billhook_pipe::record::{Cycle, RecordReader};
use glam::DVec2;

/// The places of the latest trial's empty cycles since it last moved a log.
#[derive(Default)]
pub struct Failures {
    places: Vec<DVec2>,
    latest: Option<(Option<u64>, u64, u64)>,
}

impl Failures {
    /// From a file of cycles, which may still be empty.
    pub fn read(path: &Path) -> Result<Self> {
        let mut failures = Self::default();
        let size = path.metadata().with_context(|| path.display().to_string())?;
        if size.len() > 0 || !size.is_file() {
            for record in RecordReader::each(&[path.to_owned()], Cycle::COLUMNS) {
                failures.add(&Cycle::from_record(&record?)?);
            }
        }
        Ok(failures)
    }

    pub fn add(&mut self, cycle: &Cycle) {
        let goes_on = |(seed, episode, number)| (seed, episode) == (cycle.seed, cycle.episode) && number < cycle.cycle;
        if !self.latest.replace((cycle.seed, cycle.episode, cycle.cycle)).is_some_and(goes_on) {
            self.places.clear();
        }
        match cycle.is_empty() {
            Some(true) => self.places.extend(cycle.x.zip(cycle.y).map(DVec2::from)),
            _ => self.places.clear(),
        }
    }

    pub fn places(&self) -> &[DVec2] {
        &self.places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_forgotten_once_the_pile_changes_or_another_trial_starts() {
        let mut failures = Failures::default();
        for (episode, cycle, logs, remembered) in
            [(0, 1, 0, 1), (0, 2, 0, 2), (0, 3, 5, 0), (0, 4, 0, 1), (1, 5, 0, 1), (1, 1, 0, 1)]
        {
            failures.add(&Cycle {
                episode,
                cycle,
                deposited: Some(logs),
                x: Some(1.0),
                y: Some(2.0),
                ..Cycle::default()
            });
            assert_eq!(failures.places(), vec![DVec2::new(1.0, 2.0); remembered]);
        }
    }
}
