//! Pruning trials: reach records, summed up.

use std::collections::HashMap;

use anyhow::{Result, bail};
use billhook_pipe::record::{Ending, Reach, Record};

use crate::Table;
use crate::table::{Column, Figure};

const COLUMNS: [Column; 6] = [
    Column::count("episodes"),
    Column::plain("success_pct", 1),
    Column::plain("collision_pct", 1),
    Column::plain("reach_pct", 1),
    Column::plain("pointing_pct", 1),
    Column::plain("perpendicular_pct", 1),
];

pub fn reach_table(records: impl Iterator<Item = Result<Record>>, by: &[String]) -> Result<Table> {
    let (mut rows, mut places) = (Vec::<(Vec<Option<String>>, Vec<Reach>)>::new(), HashMap::new());
    for record in records {
        let record = record?;
        let (reach, labels) = (Reach::from_record(&record)?, by.iter().map(|field| record.text(field)).collect());
        let identity = (reach.policy.clone(), reach.run, reach.seed, reach.episode, reach.architecture.clone());
        if let Some(earlier) = places.insert((identity, Vec::clone(&labels)), record.place()) {
            bail!("{}: episode {} is also at {earlier}; give each run its own --seed", record.place(), reach.episode);
        }
        match rows.iter_mut().find(|row| row.0 == labels) {
            Some(row) => row.1.push(reach),
            None => rows.push((labels, vec![reach])),
        }
    }
    Ok(Table::new(
        by.to_vec(),
        &COLUMNS,
        rows.into_iter().map(|(labels, reaches)| (labels, figures(&reaches))).collect(),
    ))
}

fn figures(reaches: &[Reach]) -> Vec<Figure> {
    let percent = |holds: &dyn Fn(&Reach) -> Option<bool>| {
        Figure::exactly(Figure::of(reaches.iter().filter_map(holds).map(|holds| 100.0 * f64::from(holds))).value)
    };
    let rates = [percent(&|one| Some(one.success)), percent(&|one| Some(one.outcome? == Ending::Collision))];
    let criteria = [0, 1, 2].map(|i| percent(&|one| Some(one.errors()[i]? <= Reach::LIMITS[i])));
    [Figure::exactly(Some(reaches.len() as f64))].into_iter().chain(rates).chain(criteria).collect()
}
