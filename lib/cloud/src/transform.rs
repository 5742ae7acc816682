//! Transforms as users write them: a row-major 4x4.

use std::path::Path;
use std::str::FromStr;

use billhook_pipe::Input;
use glam::{DAffine3, DMat3, DMat4, DQuat};
use serde::{Deserialize, Serialize};

const LIMIT_BYTES: usize = 1 << 16;

/// An invertible affine transform.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "[f64; 16]", into = "[f64; 16]")]
pub struct Transform(pub DAffine3);

impl Transform {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Input::open(path)?.text(LIMIT_BYTES)?.parse().map_err(|why| anyhow::anyhow!("{}: {why}", path.display()))
    }

    /// A rigid transform without the rounding of its typed numbers.
    pub fn squared(&self) -> DAffine3 {
        DAffine3::from_rotation_translation(DQuat::from_mat3(&self.0.matrix3).normalize(), self.0.translation)
    }

    /// Whether it only turns and shifts, to the precision of numbers typed with three decimals.
    pub fn is_rigid(&self) -> bool {
        let linear = self.0.matrix3;
        (linear.transpose() * linear).abs_diff_eq(DMat3::IDENTITY, 3e-3) && linear.determinant() > 0.0
    }
}

impl TryFrom<[f64; 16]> for Transform {
    type Error = String;

    fn try_from(rows: [f64; 16]) -> Result<Self, String> {
        let matrix = DMat4::from_cols_array(&rows).transpose();
        if !matrix.is_finite() {
            Err("a transform needs finite numbers".into())
        } else if !matrix.row(3).abs_diff_eq(glam::DVec4::W, 1e-6) {
            Err(format!(
                "a transform's last row is 0 0 0 1, not {:?}; if it is column-major, transpose it",
                &rows[12..]
            ))
        } else if !matrix.determinant().is_normal() {
            Err("the transform flattens space (its determinant is 0); check its first three rows".into())
        } else {
            Ok(Self(DAffine3::from_mat4(matrix)))
        }
    }
}

impl From<Transform> for [f64; 16] {
    fn from(transform: Transform) -> Self {
        DMat4::from(transform.0).transpose().to_cols_array()
    }
}

impl FromStr for Transform {
    type Err = String;

    /// Takes 16 numbers as plain text, CSV or JSON arrays, with `#` comments.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut numbers = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let line = line.split('#').next().unwrap_or_default();
            // Between semicolons, a comma is a decimal one.
            let line = if line.contains(';') { line.replace(',', ".") } else { line.to_owned() };
            for word in line.split(|c: char| c.is_whitespace() || ",;[]\"".contains(c)).filter(|word| !word.is_empty())
            {
                numbers.push(word.parse().map_err(|_| format!("line {}: {word:.40?} is not a number", index + 1))?);
            }
        }
        let count = numbers.len();
        <[f64; 16]>::try_from(numbers)
            .map_err(|_| format!("holds {count} numbers, but a transform is 16, row by row"))?
            .try_into()
    }
}

#[cfg(test)]
mod tests {
    use glam::dvec3;

    use super::*;

    #[test]
    fn numbers_are_read_row_by_row_however_they_are_separated() {
        for text in [
            "# a quarter turn\n0 -1 0 0.5\n1 0 0 0\n0 0 1 7\n0 0 0 1\n",
            "[[0,-1,0,0.5],[1,0,0,0],[0,0,1,7],[0,0,0,1]]",
            "0;-1;0;0,5\r\n1;0;0;0\r\n0;0;1;7\r\n0;0;0;1",
        ] {
            let transform: Transform = text.parse().unwrap();
            assert_eq!(transform.0.transform_point3(dvec3(1.0, 2.0, 3.0)), dvec3(-1.5, 1.0, 10.0));
            assert!(transform.is_rigid());
        }
    }

    #[test]
    fn a_transposed_or_short_matrix_is_refused() {
        let fault = |text: &str| text.parse::<Transform>().unwrap_err();
        assert!(fault("1 0 0 0 0 1 0 0 0 0 1 0 4 5 6 1").contains("transpose"));
        assert!(fault("1 0 0 0 0 1 0 0 0 0 1 0").contains("12 numbers"));
    }
}
