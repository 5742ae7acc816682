//! Depth images. A value is z and not range, and 0 is no return.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use anyhow::{Context, Result, anyhow, ensure};
use billhook_pipe::Input;

use super::lens::Rays;
use super::{Choose, Intrinsics, ReadFlags};
use crate::cloud::Rows;
use crate::{Axes, Cloud, Cropper, Frame, Meta, Tally};

const SIDE_LIMIT: u32 = 16_384;

/// A depth image on its way into a crop, row by row.
pub(super) struct Unprojection {
    rays: Rays,
    cropper: Cropper,
}

impl Unprojection {
    /// `own` are the intrinsics that came with the image, which the user's replace.
    pub fn start(
        size: [u32; 2],
        own: Option<&Intrinsics>,
        meta: Meta,
        flags: &ReadFlags,
        choose: Choose,
    ) -> Result<Self> {
        ensure!(
            size.iter().all(|&side| side <= SIDE_LIMIT),
            "is {size:?} pixels, over the limit of {SIDE_LIMIT} a side"
        );
        let intrinsics = flags.given_intrinsics()?.or(own).cloned().or(flags.site_pinhole.map(Intrinsics::of));
        let rays = intrinsics
            .context("a depth image needs its camera's intrinsics; give --intrinsics FILE or a --site")?
            .rays(size[0], size[1], flags.lens)?;
        let empty =
            Cloud { meta: Meta { frame: Some(Frame::Camera), axes: Some(Axes::Optical), ..meta }, ..Cloud::default() };
        Ok(Self { rays, cropper: choose(&empty.meta)?.start(&empty) })
    }

    /// `depth` reads one pixel of the row.
    pub fn push(&mut self, row: usize, pixels: &[u8], pixel_bytes: usize, depth: impl Fn(&[u8]) -> f64) {
        self.cropper.push_lazily(&Rows::default(), pixels.len() / pixel_bytes, |column| {
            let depth = depth(&pixels[column * pixel_bytes..][..pixel_bytes]);
            self.rays.at(column, row) * if depth > 0.0 { depth } else { f64::NAN }
        });
    }

    pub fn finish(self) -> (Cloud, Tally) {
        self.cropper.finish()
    }
}

/// A 16-bit depth. Cameras write the highest value for what is beyond their range.
pub(super) fn whole_depth(value: u16) -> f64 {
    if value == u16::MAX { 0.0 } else { value.into() }
}

pub(super) fn read_png(input: &mut Input, flags: &ReadFlags, choose: Choose) -> Result<Option<(Cloud, Tally)>> {
    if input.reader.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let damaged = |error: png::DecodingError| anyhow!("is a cut or damaged PNG ({error}); copy or capture it again");
    let mut png = png::Decoder::new(Forward(&mut input.reader)).read_info().map_err(damaged)?;
    let png::Info { width, height, color_type, bit_depth, interlaced, .. } = *png.info();
    ensure!(
        (color_type, bit_depth) == (png::ColorType::Grayscale, png::BitDepth::Sixteen),
        "is {}-bit {color_type:?}, which is a preview; export the depth itself, as 16-bit grey",
        bit_depth as u8
    );
    ensure!(!interlaced, "is interlaced; save it without");
    let mut image =
        Unprojection::start([width, height], None, Meta { unit: Some(0.001), ..Meta::default() }, flags, choose)?;
    for row in 0..height as usize {
        let bytes = png.next_row().map_err(damaged)?.context("is cut short")?.data();
        image.push(row, bytes, 2, |pixel| whole_depth(u16::from_be_bytes([pixel[0], pixel[1]])));
    }
    png.finish().map_err(damaged)?;
    Ok(Some(image.finish()))
}

/// The decoder asks for a stream that can seek, but only ever reads on.
struct Forward<R>(R);

impl<R: Read> Read for Forward<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl<R: BufRead> BufRead for Forward<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.0.consume(count);
    }
}

impl<R> Seek for Forward<R> {
    fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
