//! Follows the limbs and wires that are tied into the trellis, as the best paths through its facade.

use glam::{DAffine3, DVec3};

use crate::vision::Facade;

const LANES: usize = Facade::LANES;
const PLANES: usize = Facade::PLANES;
type Station = [[f32; LANES]; PLANES];

/// A lane is compared with the mean of so many to either side.
const SURROUNDING_LANES: usize = 24;
/// From one station to the next, a path may shift by so many lanes, and by one plane.
const SHIFT_LANES: usize = 2;
const SHIFT_COST: f32 = 0.04;
const PLANE_COST: f32 = 0.1;
/// A path gains what it has over the least likeness at each station, and must gain this in all.
const LEAST_GAIN: f32 = 1.0;
const MOST_PATHS: usize = 10;
/// No other path runs this near to one.
const APART_LANES: usize = 10;
/// A path is taken to go on this far past each end.
const UNSEEN_M: f64 = 0.3;
const THINNEST_M: f64 = 0.003;

/// For each least likeness: each piece's ends in the base's frame, and its radius.
pub(super) fn tied_wood(facade: &Facade, base_from_planes: DAffine3, leasts: [f32; 2]) -> [Vec<([DVec3; 2], f64)>; 2] {
    let families = facade.0.each_ref().map(|differences| Vec::from_iter(differences.iter().map(likeness)));
    leasts.map(|least| follow(&families, base_from_planes, least))
}

fn follow(families: &[Vec<Station>], base_from_planes: DAffine3, least_likeness: f32) -> Vec<([DVec3; 2], f64)> {
    let mut pieces = Vec::new();
    for (family, likeness) in families.iter().enumerate() {
        let mut gains: Vec<Station> = likeness
            .iter()
            .map(|station| {
                station.map(|lanes| lanes.map(|like| if like.is_nan() { -0.02 } else { like - least_likeness }))
            })
            .collect();
        for _ in 0..MOST_PATHS {
            let Some(path) = best_path(&gains).filter(|path| path.0 > LEAST_GAIN).map(|path| path.1) else {
                break;
            };
            // Its edges are where the frames are half as alike as in its middle.
            let at_offset = |offset: isize| {
                path.iter()
                    .filter_map(|&[station, plane, lane]| {
                        likeness[station][plane].get(lane.wrapping_add_signed(offset))
                    })
                    .filter(|like| !like.is_nan())
                    .sum::<f32>()
            };
            let [left, right] =
                [-1, 1].map(|way| (1..20).take_while(|lanes| at_offset(way * lanes) > at_offset(0) / 2.0).count());
            for (station, planes) in gains.iter_mut().enumerate() {
                let lane = path[station.saturating_sub(path[0][0]).min(path.len() - 1)][2];
                planes.iter_mut().for_each(|lanes| {
                    lanes[lane.saturating_sub(left + APART_LANES)..LANES.min(lane + right + APART_LANES)].fill(-0.2)
                });
            }
            let radius = (Facade::width_m(left + right + 1) / 2.0).max(THINNEST_M);
            let node = |part: &[[usize; 3]]| {
                let [station, plane, lane] =
                    [0, 1, 2].map(|axis| part.iter().map(|cell| cell[axis] as f64).sum::<f64>() / part.len() as f64);
                // The camera sees a limb's near side.
                base_from_planes.transform_point3(
                    Facade::place(family, station, plane, lane + (right as f64 - left as f64) / 2.0)
                        + DVec3::Z * radius * 0.7,
                )
            };
            let mut nodes: Vec<DVec3> = path.windows(4.min(path.len() - 1)).step_by(2).map(node).collect();
            let Some(direction) = (nodes[nodes.len() - 1] - nodes[0]).try_normalize() else { continue };
            let more = direction.lerp(base_from_planes.matrix3.col(1 - family), 0.5) * UNSEEN_M;
            nodes = [nodes[0] - more]
                .into_iter()
                .chain(nodes.iter().copied())
                .chain([nodes[nodes.len() - 1] + more])
                .collect();
            pieces.extend(nodes.windows(2).map(|ends| ([ends[0], ends[1]], radius)));
        }
    }
    pieces
}

/// 1 where the frames agree, and 0 where they differ as much as they do round about.
fn likeness(differences: &Station) -> Station {
    let mut totals = [[0.0; 2]; LANES + 1];
    for lane in 0..LANES {
        let seen = differences.iter().map(|lanes| lanes[lane]).filter(|difference| !difference.is_nan());
        totals[lane + 1] = seen.fold(totals[lane], |[sum, count], difference| [sum + difference, count + 1.0]);
    }
    let usual: [f32; LANES] = std::array::from_fn(|lane| {
        let [first, last] =
            [lane.saturating_sub(SURROUNDING_LANES), LANES.min(lane + SURROUNDING_LANES)].map(|lane| totals[lane]);
        (last[0] - first[0]) / (last[1] - first[1])
    });
    differences.map(|lanes| std::array::from_fn(|lane| 1.0 - lanes[lane] / usual[lane]))
}

/// The run of stations, planes and lanes with the largest sum of `gains`, less what its bends cost.
fn best_path(gains: &[Station]) -> Option<(f32, Vec<[usize; 3]>)> {
    let cost = |shift: usize, step: usize| SHIFT_COST * shift.pow(2) as f32 + PLANE_COST * step as f32;
    let (mut sums, mut best) = (gains.to_vec(), (0.0, None));
    for station in 1..gains.len() {
        for plane in 0..PLANES {
            let mut before = [0.0_f32; LANES];
            for (earlier, shift) in (plane.saturating_sub(1)..PLANES.min(plane + 2))
                .flat_map(|earlier| (0..=2 * SHIFT_LANES).map(move |shift| (earlier, shift)))
            {
                let cost = cost(shift.abs_diff(SHIFT_LANES), earlier.abs_diff(plane));
                for (before, sum) in
                    before[SHIFT_LANES..LANES - SHIFT_LANES].iter_mut().zip(&sums[station - 1][earlier][shift..])
                {
                    *before = if sum - cost > *before { sum - cost } else { *before };
                }
            }
            for (lane, (sum, before)) in sums[station][plane].iter_mut().zip(before).enumerate() {
                *sum += before;
                best = if *sum > best.0 { (*sum, Some([station, plane, lane])) } else { best };
            }
        }
    }
    let earlier = |&[station, plane, lane]: &[usize; 3]| {
        let (station, lanes) =
            (station.checked_sub(1)?, lane.checked_sub(SHIFT_LANES)?..LANES.min(lane + SHIFT_LANES + 1));
        let cells = (plane.saturating_sub(1)..PLANES.min(plane + 2))
            .flat_map(|plane| lanes.clone().map(move |lane| [station, plane, lane]));
        let worth =
            |cell: &[usize; 3]| sums[station][cell[1]][cell[2]] - cost(cell[2].abs_diff(lane), cell[1].abs_diff(plane));
        cells.max_by(|a, b| worth(a).total_cmp(&worth(b))).filter(|cell| worth(cell) > 0.0)
    };
    let mut path: Vec<[usize; 3]> = std::iter::successors(best.1, earlier).collect();
    path.reverse();
    (path.len() >= 3).then_some((best.0, path))
}
