//! Many frames, laid onto a few close planes. Wood that lies there looks the same in all of them, and nothing else does.

use std::sync::Arc;

use billhook_cloud::Pinhole;
use billhook_learn::vectorised;
use glam::{DAffine3, DVec3};

use super::frame::{Level, Pyramid, Taps, Warp};

const FRAMES: usize = 10;
const PAIRS: usize = 16;
/// A pair tells of a limb if its cameras are so far apart across it.
const BASELINES_M: std::ops::Range<f64> = 0.05..0.3;
/// The planes are seen from this far off, which is nearly straight on.
const EYE_M: f64 = 10.0;
const WORST_DIFFERENCE: f32 = 24.0;
/// A pixel that changes by less than this over all frames shows the cutter.
const STILL_RANGE: u8 = 18;

/// A frame that has been kept.
#[derive(Clone)]
pub struct Shot {
    pub(super) pyramid: Arc<Pyramid>,
    pub(super) base_from_tool: DAffine3,
}

/// For limbs that run along the planes' y, and for those along their x: how much the frames differ at each station
/// along them, on each plane, in each lane across them. It is NaN where too few frames show that.
pub struct Facade(pub [Vec<[[f32; Facade::LANES]; Facade::PLANES]>; 2]);

impl Facade {
    pub const LANES: usize = 256;
    pub const PLANES: usize = 6;
    const LANE_M: f64 = 0.003;
    const PLANE_M: f64 = 0.012;
    const STATION_LANES: usize = 8;

    /// In the planes' frame, where `family` is an index into the facade.
    pub fn place(family: usize, station: f64, plane: f64, lane: f64) -> DVec3 {
        let [along, across] = [(station + 0.5) * Self::STATION_LANES as f64 - 0.5, lane]
            .map(|cells| (cells - (Self::LANES - 1) as f64 / 2.0) * Self::LANE_M);
        let z = (plane - (Self::PLANES - 1) as f64 / 2.0) * Self::PLANE_M;
        if family == 0 { DVec3::new(across, along, z) } else { DVec3::new(along, across, z) }
    }

    pub fn width_m(lanes: usize) -> f64 {
        lanes as f64 * Self::LANE_M
    }

    /// The planes lie about z = 0 of their frame, whose z points away from the robot.
    pub fn new(shots: &[Shot], tool_from_camera: DAffine3, base_from_planes: DAffine3) -> Self {
        const CELLS: usize = Facade::LANES * Facade::LANES;
        let poses: Vec<DAffine3> =
            shots.iter().map(|shot| (shot.base_from_tool * tool_from_camera).inverse() * base_from_planes).collect();
        let eyes: Vec<DVec3> = poses.iter().map(|pose| pose.inverse().translation).collect();
        let chosen = spread(&eyes);
        let (side, focal, centre) = (Self::LANES as u16, EYE_M / Self::LANE_M, (Self::LANES - 1) as f64 / 2.0);
        let straight_on = Pinhole { width: side, height: side, fx: focal, fy: focal, cx: centre, cy: centre };
        let levels = without_cutter(&Vec::from_iter(chosen.iter().map(|&index| &shots[index].pyramid.0[0])));
        let pairs = [0, 1].map(|axis| {
            let apart = |&[a, b]: &[usize; 2]| (eyes[chosen[a]] - eyes[chosen[b]])[axis].abs();
            let all: Vec<[usize; 2]> = (0..chosen.len())
                .flat_map(|a| (0..a).map(move |b| [a, b]))
                .filter(|pair| BASELINES_M.contains(&apart(pair)))
                .collect();
            Vec::from_iter((0..PAIRS.min(all.len())).map(|index| all[index * all.len() / PAIRS.min(all.len())]))
        });

        let mut facade =
            Self([(); 2].map(|()| vec![[[0.0; Self::LANES]; Self::PLANES]; Self::LANES / Self::STATION_LANES]));
        let (mut images, mut sums, mut counts) =
            (vec![vec![0.0; CELLS]; chosen.len()], vec![0.0; CELLS], vec![0.0; CELLS]);
        for plane in 0..Self::PLANES {
            for ((image, level), &index) in images.iter_mut().zip(&levels).zip(&chosen) {
                let warp = Warp::new(
                    &straight_on,
                    &level.pinhole,
                    poses[index] * DAffine3::from_translation(DVec3::NEG_Z * EYE_M),
                );
                lay(level, &warp, (EYE_M + Self::place(0, 0.0, plane as f64, 0.0).z).recip() as f32, image);
            }
            for (family, stations) in facade.0.iter_mut().enumerate() {
                [&mut sums, &mut counts].into_iter().for_each(|values| values.fill(0.0));
                pairs[family].iter().for_each(|&[a, b]| compare(&images[a], &images[b], &mut sums, &mut counts));
                let [along, across] = if family == 0 { [Self::LANES, 1] } else { [1, Self::LANES] };
                for (station, planes) in stations.iter_mut().enumerate() {
                    for (lane, mean) in planes[plane].iter_mut().enumerate() {
                        let total = |values: &[f32]| {
                            (0..Self::STATION_LANES)
                                .map(|cell| values[(station * Self::STATION_LANES + cell) * along + lane * across])
                                .sum::<f32>()
                        };
                        *mean = if total(&counts) >= 2.0 * Self::STATION_LANES as f32 {
                            total(&sums) / total(&counts)
                        } else {
                            f32::NAN
                        };
                    }
                }
            }
        }
        facade
    }
}

/// The indices of a few `eyes` that are far from each other, and before the planes.
fn spread(eyes: &[DVec3]) -> Vec<usize> {
    let mut chosen: Vec<usize> = Vec::new();
    let room = |chosen: &[usize], at: usize| {
        chosen.iter().map(|&other| eyes[other].distance(eyes[at])).fold(1.0, f64::min)
            / (0.2 + eyes[at].length()).powi(2)
    };
    while let Some(next) = (0..eyes.len())
        .filter(|&at| eyes[at].z < -0.15 && !chosen.contains(&at))
        .max_by(|&a, &b| room(&chosen, a).total_cmp(&room(&chosen, b)))
        .filter(|_| chosen.len() < FRAMES)
    {
        chosen.push(next);
    }
    chosen
}

fn without_cutter(levels: &[&Level]) -> Vec<Level> {
    let Some(first) = levels.first() else { return Vec::new() };
    let [mut darkest, mut lightest] = [(); 2].map(|()| Vec::from_iter(first.greys()));
    for level in levels {
        darkest
            .iter_mut()
            .zip(&mut lightest)
            .zip(level.greys())
            .for_each(|((low, high), grey)| (*low, *high) = (grey.min(*low), grey.max(*high)));
    }
    // Only a whole patch, with a margin: a single pixel may stay the same by chance.
    let (width, is_still) = (
        usize::from(first.pinhole.width),
        Vec::from_iter(darkest.iter().zip(&lightest).map(|(low, high)| high - low < STILL_RANGE)),
    );
    let mut hidden = vec![false; is_still.len()];
    for at in 3 * width + 3..is_still.len() - 3 * width - 3 {
        if is_still[at] && [1, 2, width, 2 * width].iter().all(|step| is_still[at - step] && is_still[at + step]) {
            (at - 3 * width..=at + 3 * width).step_by(width).for_each(|row| hidden[row - 3..=row + 3].fill(true));
        }
    }
    levels.iter().map(|level| level.blacked_out(&hidden)).collect()
}

vectorised! {
    fn lay(level: &Level, warp: &Warp, inverse_depth: f32, image: &mut [f32]) {
        let mut taps = vec![Taps::default(); Facade::LANES / 8];
        for (row, samples) in image.chunks_exact_mut(Facade::LANES).enumerate() {
            level.sample(warp, [0.0, row as f32], inverse_depth, &mut taps, samples.as_chunks_mut().0);
        }
    }
}

vectorised! {
    fn compare(a: &[f32], b: &[f32], sums: &mut [f32], counts: &mut [f32]) {
        for (((a, b), sum), count) in a.iter().zip(b).zip(sums).zip(counts) {
            let (is_seen, difference) = (f32::from((*a > 0.0) & (*b > 0.0)), (a - b).abs());
            *sum = is_seen.mul_add(if difference < WORST_DIFFERENCE { difference } else { WORST_DIFFERENCE }, *sum);
            *count += is_seen;
        }
    }
}
