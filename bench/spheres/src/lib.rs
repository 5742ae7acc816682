//! C entry points for peer_planner.py.
mod collide;
mod plan;
use collide::{Joints, World};
use std::{
    ffi::{CStr, c_char},
    time::Instant,
};

#[unsafe(no_mangle)]
unsafe extern "C" fn load(json: *const c_char, use_tree: bool, seconds: &mut f64) -> Box<World> {
    let mut world: World = serde_json::from_slice(unsafe { CStr::from_ptr(json) }.to_bytes()).unwrap();
    let began = Instant::now();
    world.index(use_tree);
    *seconds = began.elapsed().as_secs_f64();
    Box::new(world)
}

#[unsafe(no_mangle)]
extern "C" fn clear(world: &World, q: &Joints) -> bool {
    world.clear(q.map(Into::into))
}

/// Writes the seconds taken, then 1 if a recheck 16 times finer finds a contact.
#[unsafe(no_mangle)]
unsafe extern "C" fn plan(
    world: &World,
    ends: *const Joints,
    n: usize,
    balance: bool,
    domain: bool,
    seed: u64,
    out: &mut [f64; 2],
) -> bool {
    let ends = unsafe { std::slice::from_raw_parts(ends, n) };
    let began = Instant::now();
    let path = plan::connect(world, ends[0], &ends[1..], balance, domain, seed);
    out[0] = began.elapsed().as_secs_f64();
    let Some(path) = path else { return false };
    assert!(path[0] == ends[0] && ends[1..].contains(path.last().unwrap()));
    out[1] = path.windows(2).any(|e| !world.edge_clear(&e[0], &e[1], 16. * plan::PER_RADIAN)).into();
    true
}
