//! Unit vectors in one byte a value, and their dot product.

pub const DIMENSIONS: usize = 384;

/// `values` times `scale` has length one.
#[derive(Debug, Clone, PartialEq)]
pub struct Vector {
    pub scale: f32,
    pub values: [i8; DIMENSIONS],
}

impl Vector {
    /// The direction of `exact`, or `None` if it has none.
    pub fn quantise(exact: &[f32; DIMENSIONS]) -> Option<Self> {
        let largest = exact.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
        let values = exact.map(|value| (value / largest * 127.0).round() as i8);
        let scale = 1.0 / (dot(&values, &values) as f32).sqrt();
        scale.is_finite().then_some(Self { scale, values })
    }
}

/// Inlined, so that it is compiled with the instructions that its caller was chosen for.
#[inline(always)]
pub fn dot(a: &[i8; DIMENSIONS], b: &[i8; DIMENSIONS]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}
