//! Whether the vault knows anything about a question. Some passage always shares a word with it, or is nearest.

/// A query of fewer words is a look-up, and any match answers it.
pub const SHORTEST_QUESTION: usize = 3;

/// What speaks for a passage.
#[derive(Debug, Clone, Copy, Default)]
pub struct Evidence {
    /// The mean of its and its note's similarity to the question, where the model can judge that.
    pub similarity: Option<f32>,
    /// Its share of the question's words, weighed by their rarity.
    pub coverage: f32,
    /// How many words the question has, without its fillers.
    pub words: usize,
    /// The question is its note's name, or asks for a relation that leads to it.
    pub is_asked_for: bool,
}

impl Evidence {
    /// Whether it is more than a chance match in a vault of this many `passages`.
    pub fn is_convincing(self, passages: usize) -> bool {
        let by_meaning =
            |similarity: f32| self.coverage >= 0.65 || similarity + 0.3 * self.coverage >= chance(passages);
        self.is_asked_for || self.similarity.map_or(self.coverage > 0.0, by_meaning)
    }

    /// Whether it is worth showing to someone who has not asked.
    pub fn is_compelling(self, passages: usize) -> bool {
        let by_meaning = |similarity: f32| similarity + 0.3 * self.coverage >= chance(passages) + 0.12;
        self.is_asked_for || self.similarity.map_or(self.words >= 2 && self.coverage >= 0.6, by_meaning)
    }
}

/// What the best chance match reaches. It grows with the vault.
fn chance(passages: usize) -> f32 {
    (0.33 + 0.045 * (passages as f32 / 1_500.0).log10()).max(0.29)
}
