//! One trial, and the measures of the log paper's section IV-D.

use anyhow::{Result, ensure};
use billhook_pipe::record::Cycle;

/// What a report needs of a cycle.
pub(super) struct Step {
    place: String,
    number: u64,
    pub deposited: Option<u64>,
    knocked_off: Option<u64>,
    remaining: Option<u64>,
    pub alignment: Option<f64>,
    pub stability: Option<f64>,
}

impl Step {
    pub fn new(cycle: &Cycle, place: String) -> Self {
        let Cycle { cycle: number, deposited, knocked_off, remaining, alignment, stability, .. } = *cycle;
        Self { place, number, deposited, knocked_off, remaining, alignment, stability }
    }

    pub fn succeeded(&self) -> Option<bool> {
        self.deposited.map(|deposited| deposited > 0)
    }
}

pub(super) struct Episode {
    pub name: String,
    pub inventory: u64,
    pub steps: Vec<Step>,
}

impl Episode {
    pub fn new(cycle: &Cycle) -> Self {
        let name = format!("episode {} of {:?}", cycle.episode, cycle.policy);
        Self { name, inventory: cycle.inventory, steps: Vec::new() }
    }

    /// Puts the cycles in order, and checks that they can be one trial's.
    pub fn close(&mut self) -> Result<()> {
        self.steps.sort_by_key(|step| step.number);
        for pair in self.steps.windows(2) {
            ensure!(
                pair[0].number != pair[1].number,
                "{}: cycle {} of {} is also at {}; give each trial its own --seed or --episode",
                pair[1].place,
                pair[1].number,
                self.name,
                pair[0].place
            );
        }
        let mut removed = 0;
        for step in &self.steps {
            removed += step.deposited.unwrap_or(0) + step.knocked_off.unwrap_or(0);
            ensure!(
                removed <= self.inventory,
                "{}: {removed} logs have left the rack by this cycle, but {} had only {}; deposited is each cycle's own count",
                step.place,
                self.name,
                self.inventory
            );
        }
        Ok(())
    }

    pub fn gap(&self) -> Option<String> {
        let (step, missing) = self.steps.iter().zip(1..).find(|(step, due)| step.number != *due)?;
        Some(format!("{}: {} lacks cycle {missing}, so its figures may be too low", step.place, self.name))
    }

    /// `None` unless every cycle was counted.
    pub fn deposited(&self) -> Option<u64> {
        self.steps.iter().map(|step| step.deposited).sum()
    }

    /// Whether the rack ended up empty.
    pub fn is_full(&self) -> Option<bool> {
        let knocked_off: u64 = self.steps.iter().filter_map(|step| step.knocked_off).sum();
        match self.steps.last()?.remaining {
            Some(remaining) => Some(remaining == 0),
            None => Some(self.deposited()? + knocked_off == self.inventory),
        }
    }

    /// The cycle by which 95% of the inventory was deposited, if it was.
    pub fn c95(&self) -> Option<u64> {
        let mut total = 0;
        for step in &self.steps {
            total += step.deposited?;
            if 20 * total >= 19 * self.inventory {
                return Some(step.number);
            }
        }
        None
    }
}
