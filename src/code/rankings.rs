//! Measures of a whole checkout.

use foldhash::HashMap;

use super::facts::Kind;
use super::program::{FileAt, Program, SymbolAt};

const DAMPING: f64 = 0.85;
const ROUNDS: usize = 40;

impl Program {
    /// The functions and types whose name occurs nowhere but in definitions, and that nothing else is known to run.
    pub fn dead(&self) -> Vec<SymbolAt> {
        let mut mentions: HashMap<u32, u32> = HashMap::default();
        for &(hash, count) in self.sources().flat_map(|it| &self.facts(it).mentions) {
            *mentions.entry(hash).or_default() += count;
        }
        let is_dead = |&at: &SymbolAt| {
            let symbol = self.symbol(at);
            !symbol.is_entry
                && !matches!(symbol.kind, Kind::Variable | Kind::Module | Kind::Table | Kind::View)
                && mentions
                    .get(&self.mention_hash(at))
                    .is_some_and(|&count| count as usize <= self.named(&symbol.name).take(count as usize).count())
                && (!self.is_default_export(at) || self.importers(at.0).is_empty())
        };
        self.sources().flat_map(|it| self.symbols_in(it)).filter(is_dead).collect()
    }

    /// The sum over its functions.
    pub fn complexity(&self, file: FileAt) -> u32 {
        self.facts(file).symbols.iter().filter(|it| it.kind.is_callable()).map(|it| it.complexity).sum()
    }

    /// How many other files import it.
    pub fn importer_count(&self, file: FileAt) -> usize {
        self.importers(file).chunk_by(|a, b| a.0 == b.0).count()
    }

    /// Each file's PageRank along imports, where 1 is the mean of the source files.
    pub fn importance(&self) -> Vec<f64> {
        let sources: Vec<_> = self.sources().collect();
        let leads = |&file: &FileAt| {
            self.edges(file).into_iter().map(|it| it.to).filter(|&it| self.family(it).is_some()).collect::<Vec<_>>()
        };
        let (outward, mut ranks): (Vec<_>, _) = (sources.iter().map(leads).collect(), vec![1.0; self.files.len()]);
        for _ in 0..ROUNDS {
            let stranded: f64 = sources.iter().zip(&outward).filter(|it| it.1.is_empty()).map(|it| ranks[*it.0]).sum();
            let mut next = vec![1.0 - DAMPING + DAMPING * stranded / sources.len() as f64; ranks.len()];
            for (&from, leads) in sources.iter().zip(&outward) {
                leads.iter().for_each(|&to| next[to] += DAMPING * ranks[from] / leads.len() as f64);
            }
            ranks = next;
        }
        ranks
    }
}
