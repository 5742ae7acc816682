//! A row of the log paper's Table I, or of its pooled Table III.

use super::episode::{Episode, Step};
use crate::table::{Column, Figure};

pub(super) const COLUMNS: [Column; 9] = [
    Column::count("episodes"),
    Column::spread("logs_per_grasp", 2),
    Column::spread("alignment", 3),
    Column::spread("stability", 3),
    Column::spread("success_pct", 1),
    Column::plain("full_pct", 1),
    Column::spread("clear_pct", 1),
    Column::spread("c95", 1),
    Column::spread("cycles", 1),
];

const HANDLING: [fn(&Step) -> Option<f64>; 3] =
    [|step| step.deposited.map(|logs| logs as f64), |step| step.alignment, |step| step.stability];

/// Each measure is taken per episode, and then averaged over the episodes that have it.
pub(super) fn per_episode(episodes: &[&Episode]) -> Vec<Figure> {
    let over = |measure: &dyn Fn(&Episode) -> Option<f64>| Figure::of(episodes.iter().filter_map(|one| measure(one)));
    let [logs, alignment, stability] = HANDLING.map(|measure| over(&|one| handling(&[one], measure).value));
    let clear = if clear_pct(episodes).is_some() { over(&|one| clear_pct(&[one])) } else { Figure::default() };
    vec![
        Figure::exactly(Some(episodes.len() as f64)),
        logs,
        alignment,
        stability,
        over(&|one| success_pct(&[one])),
        Figure::exactly(full_pct(episodes)),
        clear,
        over(&|one| one.c95().map(|cycle| cycle as f64)),
        over(&|one| Some(one.steps.len() as f64)),
    ]
}

/// All episodes count as one campaign.
pub(super) fn pooled(episodes: &[&Episode]) -> Vec<Figure> {
    let [logs, alignment, stability] = HANDLING.map(|measure| handling(episodes, measure));
    let c95 = if let [only] = episodes { only.c95() } else { None };
    vec![
        Figure::exactly(Some(episodes.len() as f64)),
        logs,
        alignment,
        stability,
        Figure::exactly(success_pct(episodes)),
        Figure::exactly(full_pct(episodes)),
        Figure::exactly(clear_pct(episodes)),
        Figure::exactly(c95.map(|cycle| cycle as f64)),
        Figure::exactly(Some(steps(episodes).count() as f64)),
    ]
}

fn steps<'a>(episodes: &[&'a Episode]) -> impl Iterator<Item = &'a Step> {
    episodes.iter().flat_map(|episode| &episode.steps)
}

/// Over the successful cycles.
fn handling(episodes: &[&Episode], measure: fn(&Step) -> Option<f64>) -> Figure {
    Figure::of(steps(episodes).filter(|step| step.succeeded() == Some(true)).filter_map(measure))
}

fn percent(outcomes: impl Iterator<Item = bool>) -> Option<f64> {
    Figure::of(outcomes.map(|outcome| 100.0 * f64::from(outcome))).value
}

fn success_pct(episodes: &[&Episode]) -> Option<f64> {
    percent(steps(episodes).filter_map(Step::succeeded))
}

fn full_pct(episodes: &[&Episode]) -> Option<f64> {
    percent(episodes.iter().filter_map(|episode| episode.is_full()))
}

fn clear_pct(episodes: &[&Episode]) -> Option<f64> {
    let deposited: u64 = episodes.iter().map(|episode| episode.deposited()).sum::<Option<_>>()?;
    Some(100.0 * deposited as f64 / episodes.iter().map(|episode| episode.inventory).sum::<u64>() as f64)
}
