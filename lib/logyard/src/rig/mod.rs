//! Rigs: what a target is carried out on.

mod scene;
mod simulated;
mod trial;

pub use scene::{PileRecipe, Scene};
pub use trial::{Order, Trial};

pub(crate) fn debug(world: &crate::physics::World, grapple: &crate::physics::Grapple) {
    if crate::physics::t!("DUMP", 0.0) == 0.0 {
        return;
    }
    let mut s = String::from("F");
    for r in world.logs().iter().map(|l| l.body()).chain(grapple.tines(world)) {
        for v in [r.ends[0].x, r.ends[0].y, r.ends[0].z, r.ends[1].x, r.ends[1].y, r.ends[1].z, r.radii[0], r.radii[1]]
        {
            s += &format!(" {v:.4}");
        }
    }
    println!("{s}");
}
