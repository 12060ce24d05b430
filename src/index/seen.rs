//! What has changed since something was last worked out from the catalog, so that it need not start again.

use foldhash::{HashMap, HashSet};

use super::catalog::{CatalogView, Filing, Standing};
use crate::error::Result;
use crate::note::{App, Version, resolve};

/// Of one scope.
#[derive(Default)]
pub struct Seen {
    app: Option<App>,
    /// By path. Attachments and files out of scope count too, since either can take a link.
    files: HashMap<String, (Standing, Version)>,
}

impl Seen {
    /// The paths of the files that have changed, come or gone, and of the notes whose links may now lead elsewhere.
    /// `None` if that may be all.
    pub fn advance(&mut self, catalog: &CatalogView<'_>) -> Result<Option<HashSet<String>>> {
        // In Logseq an edit can give a page another name.
        if catalog.app.is_logseq() {
            *self = Self::default();
            return Ok(None);
        }
        let is_first = self.app.replace(catalog.app) != Some(catalog.app);
        let (mut changed, mut came_or_went, mut count) = (HashSet::default(), Vec::new(), 0);
        for entry in catalog.versions()? {
            let (path, standing, version) = entry?;
            count += 1;
            if self.files.get(path) != Some(&(standing, version)) {
                let before = self.files.insert(path.to_owned(), (standing, version));
                let listed = (!is_first).then(|| path.to_owned());
                if before.is_some_and(|it| it.0 == standing) {
                    changed.extend(listed)
                } else {
                    came_or_went.extend(listed)
                }
            }
        }
        if self.files.len() > count {
            let present = catalog.versions()?.map(|it| Ok(it?.0)).collect::<Result<HashSet<_>>>()?;
            came_or_went.extend(self.files.extract_if(|path, _| !present.contains(path.as_str())).map(|it| it.0));
        }
        let keys: Vec<_> = came_or_went.iter().flat_map(|it| resolve::mention_keys(catalog.app, it, &[])).collect();
        for id in catalog.filed_under_any(Filing::Link, &keys)? {
            changed.insert(catalog.path(id)?.to_owned());
        }
        changed.extend(came_or_went);
        Ok((!is_first).then_some(changed))
    }
}
