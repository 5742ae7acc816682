//! ONNX Runtime, loaded only when a user asks for it.

use std::sync::Mutex;

use anyhow::{Result, anyhow, ensure};
use ort::session::Session;
use ort::value::Tensor;

use crate::Matrix;

const LIBRARY_VARIABLE: &str = "ORT_DYLIB_PATH";

/// A model that maps a `[1, n, inputs]` tensor to a `[1, n, outputs]` one.
pub struct Runtime(Mutex<Session>);

impl Runtime {
    pub fn new(model: &[u8]) -> Result<Self> {
        let library = std::env::var_os(LIBRARY_VARIABLE).unwrap_or("libonnxruntime.so".into());
        let loaded = ort::init_from(&library).map_err(|error| {
            anyhow!("cannot load ONNX Runtime ({error}); `pip install onnxruntime`, and set {LIBRARY_VARIABLE} to its libonnxruntime.so")
        })?;
        let environment = loaded.build().map_err(refused)?;
        let mut builder = Session::builder(&environment).map_err(refused)?.with_intra_threads(1).map_err(refused)?;
        Ok(Self(Mutex::new(builder.commit_from_memory(model).map_err(refused)?)))
    }

    /// The first `columns` wide output for the rows of `input`.
    pub fn run(&self, input: &Matrix, columns: usize) -> Result<Matrix> {
        let rows = input.nrows();
        let tensor = Tensor::from_array(([1, rows, input.ncols()], input.iter().copied().collect::<Vec<_>>()))
            .map_err(refused)?;
        let mut session = self.0.lock().expect("no run panics");
        let outputs = session.run(ort::inputs![tensor]).map_err(refused)?;
        let first = outputs.values().next().ok_or_else(|| anyhow!("the model has no output"))?;
        let (shape, values) = first.try_extract_tensor::<f32>().map_err(refused)?;
        ensure!(
            **shape == [1, rows as i64, columns as i64],
            "the model's output has shape {shape}, not [1, {rows}, {columns}]"
        );
        Ok(Matrix::from_shape_vec((rows, columns), values.to_vec())?)
    }
}

fn refused(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("ONNX Runtime: {error}")
}
