//! The simulated mast camera.

use billhook_cloud::{Bounds, Cloud, DepthImage, Frame, Frustum, Meta, Scalar, with_range_noise};
use billhook_pipe::seed::Rng;
use billhook_site::Site;
use glam::{DAffine3, DVec3};

use super::Log;
use crate::physics::Rod;

/// How far the bed reaches past the action box: the real rack is 2.16 by 7.38 m.
const BED_OVERHANG_M: DVec3 = DVec3::new(0.08, 0.19, 0.0);
const BED_THICKNESS_M: f64 = 0.12;
const BED_HEIGHT_M: f64 = 0.45;

/// One rendered frame. Pole `i` is labelled `i + 1`, and all else 0.
pub(crate) struct View<'a> {
    site: &'a Site,
    image: DepthImage<u8>,
}

impl<'a> View<'a> {
    pub fn new(site: &'a Site, logs: &[Log]) -> Self {
        let (rack, camera) = (&site.rack, &site.camera);
        // The bed is drawn square to the axes, so all else is turned to match.
        let squared_from_crane = rack.action_box.turn(-rack.yaw);
        let mut image = DepthImage::new(camera.pinhole, squared_from_crane * camera.crane_from_camera.0);
        let slab = |area: Bounds, top_z: f64| Bounds {
            min: area.min.with_z(top_z - BED_THICKNESS_M),
            max: area.max.with_z(top_z),
        };
        let bed = Bounds { min: rack.action_box.min - BED_OVERHANG_M, max: rack.action_box.max + BED_OVERHANG_M };
        image.draw_box(&slab(bed, rack.bed_z), 0);
        image.draw_box(&slab(bed.widened(2.0 * camera.max_depth), rack.bed_z - BED_HEIGHT_M), 0);

        let poles = rack.poles.iter().map(|pole| Rod::pole(pole, rack.bed_z)).zip(1..);
        let mut view = Self { site, image };
        logs.iter().map(|log| (log.sawn(), 0)).chain(poles).for_each(|(rod, label)| view.draw(&rod.into(), label));
        view
    }

    /// Puts something more in the picture.
    pub fn add(&mut self, solid: &Frustum) {
        self.draw(solid, 0);
    }

    fn draw(&mut self, solid: &Frustum, label: u8) {
        let squared_from_crane = self.site.rack.action_box.turn(-self.site.rack.yaw);
        self.image.draw_frustum(
            &Frustum { ends: solid.ends.map(|end| squared_from_crane.transform_point3(end)), ..*solid },
            label,
        );
    }

    /// What the camera reports: noisy, and in its own frame and unit.
    pub fn measured(&self, rng: &mut Rng) -> Cloud {
        let camera = &self.site.camera;
        let own_from_optical = camera.axes.optical_from_own().transpose() * camera.scale.recip();
        let measure = |(point, _)| own_from_optical * with_range_noise(point, DVec3::ZERO, camera.noise_per_m, rng);
        Cloud::new(
            Meta { frame: Some(Frame::Camera), ..Meta::default() },
            self.image.points(camera.max_depth).map(measure),
        )
    }

    /// The same without noise, and with each point's label as the field `pole`.
    pub fn exact(&self) -> Cloud {
        let camera = &self.site.camera;
        let in_units = DAffine3::from_mat3(camera.axes.optical_from_own().transpose() * camera.scale.recip());
        let points = self.image.points(camera.max_depth).map(|(point, _)| in_units.transform_point3(point));
        let mut cloud = Cloud::new(Meta { frame: Some(Frame::Camera), ..Meta::default() }, points);
        cloud.set_column("pole", Scalar::U8, self.image.points(camera.max_depth).map(|(_, label)| label.into()));
        cloud
    }
}
