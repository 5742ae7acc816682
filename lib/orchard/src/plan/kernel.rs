//! The one collision test: a vector of configurations against the scene, the cart and the arm itself.

use pulp::Simd;

use super::ball_tree::{Ball, BallTree};
use super::checker::{Checker, Contact};
use super::lanes::{Frame, Lanes, MOST_LANES, Point};
use super::obstacles::{Obstacles, Solid};

/// The cart carries the base and the shoulder.
const FIRST_OVER_CART: usize = 2;

pub(super) struct Probe<'a> {
    pub checker: &'a Checker<'a>,
    /// Each joint's angle in each lane.
    pub angles: &'a [[f32; MOST_LANES]; 6],
    /// Each joint may also be this far to either side. The spheres swell to cover that.
    pub play: [f32; 6],
}

impl pulp::WithSimd for Probe<'_> {
    type Output = Option<Contact>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<Contact> {
        let Checker { figure, obstacles, base, cart, clearance, .. } = self.checker;
        let like = Lanes::load(simd, &self.angles[0]);
        let base = Frame([
            Point::splat(like, base[0]),
            Point::splat(like, base[1]),
            Point::splat(like, base[2]),
            Point::splat(like, base[3]),
        ]);
        let mut frames = [base; 7];
        for joint in 0..6 {
            frames[joint + 1] = frames[joint].next(&figure.origins[joint], Lanes::load(simd, &self.angles[joint]));
        }
        // How far a sphere of one frame may move, seen from an earlier one.
        let swell = |from: usize, frame: usize| {
            (from..frame).map(|joint| self.play[joint] * figure.levers[joint][frame]).sum::<f32>()
        };

        for walker in &figure.walkers {
            let (frame, pad) = (&frames[walker.frame], clearance + swell(0, walker.frame));
            if touches_scene(walker, frame, pad, obstacles) {
                return Some(Contact::Scene(walker.frame));
            }
            if let Some(cart) = cart
                && walker.frame >= FIRST_OVER_CART
                && touches_solid(&walker.balls, frame, pad, cart)
            {
                return Some(Contact::Cart(walker.frame));
            }
        }
        for &[a, b] in &figure.pairs {
            let (a, b) = (&figure.links[a], &figure.links[b]);
            if touch_each_other(a, b, &frames, clearance + swell(a.frame.min(b.frame), a.frame.max(b.frame))) {
                return Some(Contact::Itself(a.frame, b.frame));
            }
        }
        None
    }
}

/// Whether `is_near` holds for one of the robot's own spheres. It is asked only where it holds for their bounds.
macro_rules! any_sphere {
    ($balls:expr, |$ball:ident| $is_near:expr) => {{
        let (balls, mut at): (&[Ball], _) = ($balls, 0);
        loop {
            let Some($ball) = balls.get(at) else { break false };
            let is_near = $is_near;
            if is_near && $ball.descendants == 0 {
                break true;
            }
            at += if is_near { 1 } else { 1 + $ball.descendants };
        }
    }};
}

#[inline(always)]
fn touches_scene<S: Simd>(walker: &BallTree, frame: &Frame<S>, pad: f32, obstacles: &Obstacles) -> bool {
    let (bound, within) = (walker.balls[0], &walker.balls[1..]);
    let (centre, reach, mut at) = (frame.place(bound.centre), bound.radius + pad, 0);
    while let Some(node) = obstacles.nodes.get(at) {
        if !node.is_near(centre, reach)
            || node.is_dense
                && !any_sphere!(&walker.balls, |ball| node.is_near(frame.place(ball.centre), ball.radius + pad))
        {
            at = node.skip as usize;
            continue;
        }
        for solid in &obstacles.solids[node.solids.start as usize..node.solids.end as usize] {
            let balls = if within.is_empty() { &walker.balls } else { within };
            if solid.may_be_near(centre, reach) && touches_solid(balls, frame, pad, solid) {
                return true;
            }
        }
        at += 1;
    }
    false
}

#[inline(always)]
fn touches_solid<S: Simd>(balls: &[Ball], frame: &Frame<S>, pad: f32, solid: &Solid) -> bool {
    any_sphere!(balls, |ball| {
        let (centre, reach) = (frame.place(ball.centre), ball.radius + pad);
        if ball.descendants > 0 { solid.may_be_near(centre, reach) } else { solid.is_near(centre, reach) }
    })
}

#[inline(always)]
fn touch_each_other<S: Simd>(a: &BallTree, b: &BallTree, frames: &[Frame<S>; 7], pad: f32) -> bool {
    any_sphere!(&a.balls, |own| {
        let (centre, reach) = (frames[a.frame].place(own.centre), own.radius + pad);
        // A bound is tried only against the other link's bound.
        let others = if own.descendants == 0 { &b.balls[..] } else { &b.balls[..1] };
        let mut is_near = false;
        any_sphere!(others, |other| {
            let apart = frames[b.frame].place(other.centre).minus(centre).square();
            is_near = apart.any_below((reach + other.radius) * (reach + other.radius));
            is_near
        }) || (own.descendants > 0 && is_near)
    })
}
