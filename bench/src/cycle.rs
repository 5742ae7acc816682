//! One grasp cycle on a full rack: our time for it, and its motion for another engine to run.

use anyhow::{Context, Result};
use billhook_cloud::Bounds;
use billhook_logyard::policy::{Policy, PolicyFlags};
use billhook_logyard::rig::{Scene, film_trial};
use billhook_site::Site;
use serde_json::{Value, json};

use crate::{median, timed_ms};

pub fn figures(episode: u64) -> Result<Value> {
    let policy = Policy::load(&PolicyFlags { policy: "bc".into(), runtime: Default::default(), timeout: 1 })?;
    let site = Site::testbed();
    let mut scene = Scene::new(&site, Default::default(), 2000, episode)?;
    let (target, _) = policy.start().look(&site, &scene.gaze()?, Default::default())?;
    let cycle_ms = median((0..3).map(|_| timed_ms(|| scene.clone().grasp(&target)).0));
    let film = film_trial(&site, &[scene.grasp(&target)?.context("there is no cycle")?])?;
    let parts = film.parts.iter().map(|mesh| {
        let bounds = Bounds::around(mesh.vertices.iter().copied());
        json!({"centre": bounds.centre(), "size": bounds.size(), "colour": mesh.colours.first()})
    });
    let poses =
        |frame| Vec::from_iter(film.poses_at(frame).into_iter().map(|at| at.map(|at| (at.position, at.rotation))));
    Ok(
        json!({"cycle_ms": cycle_ms, "parts": Vec::from_iter(parts), "frames": Vec::from_iter((0..=film.still).map(poses))}),
    )
}
