use std::fs;
use std::time::SystemTime;

use livepool::{Origin, Pool, State};

use crate::support::*;
use crate::{File, sizes};

fn with_size(size: usize) -> String {
    format!("[pools.a]\ncore_size = {size}\nmax_size = {size}\n")
}

#[test]
fn an_edit_resizes_a_pool_while_it_works() {
    let file = File::new(with_size(1));
    let (registry, gate) = (file.open(), Gate::default());
    let pool = registry.get("a").unwrap();
    (0..10).for_each(|_| pool.execute(gate.task()).unwrap());
    fs::write(&file.path, with_size(6)).unwrap();
    gate.await_arrivals(6);
    gate.open();
    fs::write(&file.path, with_size(2)).unwrap();
    becomes(2, || pool.stats().threads);
    assert_eq!(finish(&pool).completed, 10);
}

#[test]
fn an_edit_that_keeps_the_length_and_the_timestamp_is_seen() {
    let file = File::new(with_size(1));
    let registry = file.open();
    let modified = fs::metadata(&file.path).unwrap().modified().unwrap();
    let mut edited = fs::File::options().write(true).open(&file.path).unwrap();
    std::io::Write::write_all(&mut edited, with_size(2).as_bytes()).unwrap();
    edited.set_modified(modified).unwrap();
    becomes((2, 2), || sizes(&registry.get("a").unwrap()));
}

#[test]
fn a_file_renamed_over_the_old_one_is_followed_each_time() {
    let file = File::new(with_size(1));
    let registry = file.open();
    for size in [2, 3] {
        file.replace(&with_size(size));
        becomes((size, size), || sizes(&registry.get("a").unwrap()));
    }
}

#[test]
#[cfg(unix)]
fn a_config_map_swap_is_followed_each_time() {
    use std::os::unix::fs::symlink;

    let file = File::new("");
    let folder = file.folder.path();
    let swap = |size: usize| {
        let version = format!("..v{size}");
        fs::create_dir(folder.join(&version)).unwrap();
        fs::write(folder.join(&version).join("livepool.toml"), with_size(size)).unwrap();
        symlink(version, folder.join("..data_tmp")).unwrap();
        fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    };
    swap(1);
    fs::remove_file(&file.path).unwrap();
    symlink("..data/livepool.toml", &file.path).unwrap();
    let registry = file.open();
    for size in [2, 3] {
        swap(size);
        fs::remove_dir_all(folder.join(format!("..v{}", size - 1))).unwrap();
        becomes((size, size), || sizes(&registry.get("a").unwrap()));
    }
}

#[test]
fn an_invalid_empty_or_missing_file_leaves_the_last_good_settings() {
    let file = File::new(with_size(3));
    let registry = file.open();
    let good_then_bad = with_size(9) + "[pools.new]\n[pools.z]\nmax_size = 0";
    assert_eq!(
        file.publish_invalid(&registry, &good_then_bad).line(),
        Some(6)
    );
    assert!(
        file.publish_invalid(&registry, "")
            .to_string()
            .contains("empty")
    );
    fs::remove_file(&file.path).unwrap();
    eventually(|| {
        registry
            .last_error()
            .unwrap()
            .to_string()
            .contains("cannot read")
    });
    assert_eq!(Vec::from_iter(registry.pools().iter().map(sizes)), [(3, 3)]);

    file.replace(&with_size(3));
    becomes(None, || registry.last_error());
    assert!(registry.history().is_empty());
}

#[test]
fn a_document_that_conflicts_with_code_is_refused_whole() {
    let file = File::new(with_size(3));
    let registry = file.open();
    registry
        .pool(Pool::builder("z").allow_core_timeout(true))
        .unwrap();
    let conflicting = with_size(9) + "[pools.new]\n[pools.z]\nkeep_alive = '0s'";
    let error = file.publish_invalid(&registry, &conflicting);
    assert_eq!(error.key(), Some("pools.z.keep_alive"));
    assert_eq!(sizes(&registry.get("a").unwrap()), (3, 3));
    assert!(registry.get("new").is_none());
}

#[test]
fn a_reload_that_changes_nothing_disturbs_nothing() {
    let (file, stops) = (File::new(with_size(2)), Counter::default());
    let registry = file.open();
    let pool = registry
        .pool(Pool::builder("a").on_thread_stop(stops.task()))
        .unwrap();
    pool.prestart();
    pool.submit(|| {}).unwrap().join().unwrap();
    file.publish(
        &registry,
        "# Reworded.\n[pools.a]\nmax_size = '2'\ncore_size = 2",
    );
    assert!(registry.history().is_empty());
    assert_eq!(
        (pool.stats().threads, pool.stats().completed, stops.get()),
        (2, 1, 0)
    );
}

#[test]
fn a_pool_whose_entry_is_deleted_runs_on_with_the_defaults() {
    let file = File::new(with_size(3));
    let registry = file.open();
    file.publish(&registry, "[defaults]\ncore_size = 1\nmax_size = 7");
    let pool = registry.get("a").unwrap();
    assert_eq!((pool.state(), sizes(&pool)), (State::Running, (1, 7)));
}

#[test]
fn the_history_says_when_from_where_and_what() {
    let (file, began) = (File::new(with_size(1)), SystemTime::now());
    let registry = file.open();
    file.publish(&registry, &with_size(2));
    registry
        .get("a")
        .unwrap()
        .update(|it| it.max_size = 5)
        .unwrap();

    let [edit, update] = &registry.history()[..] else {
        panic!("{:?}", registry.history());
    };
    assert_eq!(
        edit.origin,
        Origin::Document(file.path.display().to_string())
    );
    let first = &edit.change.settings()[0];
    assert_eq!(
        (first.key, &*first.old, &*first.new),
        ("core_size", "1", "2")
    );
    assert!(began <= edit.time && edit.time <= update.time);
    assert_eq!(update.to_string(), "\"a\": max_size 2 -> 5 (from code)");
}

#[test]
fn the_history_is_bounded() {
    let registry = livepool::Registry::new();
    let pool = registry.pool(sized(1, 1, 1)).unwrap();
    (0..3000).for_each(|_| drop(pool.update(|it| it.max_size += 1)));
    let numbers = registry.history().into_iter().map(|record| record.number);
    assert!(numbers.eq(3000 - 1023..=3000));
}

#[test]
fn dropping_the_last_clone_ends_the_watching_and_releases_the_pools() {
    let (file, ended) = (File::new(with_size(1)), Counter::default());
    let (dropped, witness) = (file.open(), file.open());
    dropped
        .pool(Pool::builder("b").on_terminated(ended.task()))
        .unwrap();
    let (kept, clone) = (dropped.get("a").unwrap(), dropped.clone());
    drop(dropped);
    file.publish(&clone, &with_size(2));
    drop(clone);
    becomes(1, || ended.get());

    // Two reloads elsewhere take longer than one here would.
    file.publish(&witness, &with_size(3));
    file.publish(&witness, &with_size(4));
    assert_eq!((kept.state(), sizes(&kept)), (State::Running, (2, 2)));
}
