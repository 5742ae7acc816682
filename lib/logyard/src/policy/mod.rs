mod depth;
pub mod expert;
mod heuristic;
mod yard;
pub use depth::Depth;
pub use yard::Yard;
pub fn tune(scene: &mut crate::rig::Scene, heur: bool) {
    let site = scene.site.clone();
    let yard = Yard::of(&site);
    while !scene.trial.is_complete() {
        let g = if heur {
            let c = scene.gaze().unwrap();
            let c = billhook_site::CropFlags::default().crop(Some(&site), c.meta.frame).unwrap().apply(&c);
            heuristic::choose(&c, &yard)
        } else {
            expert::choose(scene.privileged(), &yard)
        };
        let Some(grasp) = g else { break };
        scene.grasp(crate::rig::Order { grasp, id: None, policy: "x" }).unwrap();
    }
}
