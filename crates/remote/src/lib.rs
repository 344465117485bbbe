//! Files behind `http(s)://`, `s3://`, `gs://` and `az://` URLs, read by range, and uploads to the last three.
//!
//! Linking this crate registers the schemes with `tabgrid-storage`. `docs/remote.md` is its manual.

mod blob;
mod bucket;
mod folder;
mod http;
mod merge;
mod object;
mod session;
mod store;
mod upload;
mod web;

use tabgrid_storage::{Scheme, Uploader};

pub use web::download;

inventory::submit! {
    Scheme { names: &["http", "https"], open: web::open, exists: web::exists, uploader: None }
}

inventory::submit! {
    Scheme { names: &["dap2", "dap2+http"], open: web::open_service, exists: |_, _| Ok(true), uploader: None }
}

inventory::submit! {
    Scheme {
        names: &["s3", "gs", "az"],
        open: store::open,
        exists: store::exists,
        uploader: Some(Uploader { check_replace: upload::check_replace, upload: upload::upload }),
    }
}
