//! Starting without the source: the cache and the fallback.

use std::fs;
use std::path::PathBuf;

use livepool::{Registry, RegistryBuilder};
use tempfile::TempDir;

use crate::centres::{Centre, SECRET};
use crate::fakes::{Fake, Nacos32};
use crate::{PATIENCE, await_error, await_size, await_that, size, with_size};

struct Service {
    centre: Fake<Nacos32>,
    cache: PathBuf,
    _folder: TempDir,
}

impl Service {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            centre: Fake::holding(&with_size(3)),
            cache: folder.path().join("new/cache.json"),
            _folder: folder,
        }
    }

    fn builder(&self) -> RegistryBuilder {
        let builder = Registry::builder(self.centre.url(SECRET));
        builder.cache_file(&self.cache).timeout(PATIENCE)
    }

    /// It does not wait for the centre.
    fn hasty(&self) -> RegistryBuilder {
        self.builder().timeout(std::time::Duration::ZERO)
    }
}

#[test]
fn a_service_starts_from_the_last_good_document_while_the_centre_is_down() {
    let mut service = Service::new();
    let first = service.builder().open().unwrap();
    service.centre.write(Some(&with_size(5)));
    await_size(&first, 5);
    service.centre.write(Some(&with_size(0)));
    await_error(&first, "max_size");
    drop(first);
    assert_eq!(size(&service.builder().open().unwrap()), Some(5));

    service.centre.kill();
    let second = service.hasty().fallback(with_size(9)).open().unwrap();
    assert_eq!(size(&second), Some(5));
    assert!(second.warnings()[0].contains("the copy cached in"));
    await_error(&second, "cannot reach the server");

    service.centre.write(Some(&with_size(7)));
    service.centre.start();
    await_size(&second, 7);
    assert!(second.warnings().is_empty());
}

#[test]
fn the_cache_is_private_and_has_neither_credentials_nor_variables() {
    let service = Service::new();
    service
        .centre
        .write(Some("pools: {a: {max_size: '${UNSET_SIZE:3}'}}"));
    service.builder().open().unwrap();
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&fs::read(&service.cache).unwrap()).unwrap(),
        serde_json::json!({
            "format": 1,
            "source": "nacos:pools.yaml?group=SHOP&namespace=test",
            "document": "pools: {a: {max_size: '${UNSET_SIZE:3}'}}",
        })
    );
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&service.cache.metadata().unwrap()) & 0o77,
        0
    );
}

#[test]
fn a_cache_that_cannot_be_used_is_named_and_the_fallback_stands_in() {
    let mut service = Service::new();
    service.builder().open().unwrap();
    service.centre.kill();
    let good = fs::read_to_string(&service.cache).unwrap();
    for (cache, cause) in [
        (good[..20].to_owned(), "it is not a cache of livepool's"),
        (
            good.replace("SHOP", "BANK"),
            "it was saved from another source",
        ),
        (
            good.replace("\"format\":1", "\"format\":2"),
            "it has format 2",
        ),
        (
            good.replace("max_size", "max_sise"),
            "max_sise: unknown key",
        ),
    ] {
        fs::write(&service.cache, cache).unwrap();
        let error = service.hasty().open().unwrap_err().to_string();
        assert!(
            error.starts_with("nacos://") && error.contains(cause),
            "{error}"
        );
        let registry = service.hasty().fallback(with_size(9)).open().unwrap();
        assert_eq!(size(&registry), Some(9));
        assert!(registry.warnings().concat().contains(cause));
    }
}

#[test]
fn a_file_that_is_no_cache_is_left_alone_and_the_document_still_applies() {
    let service = Service::new();
    fs::create_dir(service.cache.parent().unwrap()).unwrap();
    fs::write(&service.cache, "precious").unwrap();
    let registry = service.builder().open().unwrap();
    service.centre.write(Some(&with_size(5)));
    await_size(&registry, 5);
    await_that(
        || registry.warnings().concat(),
        |it| it.contains("cannot save the cache"),
    );
    assert_eq!(fs::read_to_string(&service.cache).unwrap(), "precious");
}

#[test]
fn a_broken_fallback_is_refused_even_while_it_is_not_needed() {
    let service = Service::new();
    let error = service.builder().fallback(with_size(0)).open().unwrap_err();
    assert_eq!(
        error.to_string(),
        "fallback:3: pools.a.max_size: must be at least 1"
    );
}

#[test]
fn a_file_that_is_missing_at_the_start_is_followed_once_it_is_there() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("pools.yml");
    let registry = Registry::builder(&path)
        .token("unused")
        .fallback("")
        .open()
        .unwrap();
    assert_eq!(size(&registry), None);
    fs::write(&path, with_size(3)).unwrap();
    await_size(&registry, 3);
}
