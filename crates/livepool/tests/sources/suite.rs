//! The cases that every config centre has to pass.

use std::time::Duration;

use livepool::Registry;

use crate::centres::{self, Centre, Real, SECRET};
use crate::fakes::{self, Fake};
#[cfg(feature = "nacos-grpc")]
use crate::nacos::WithoutV1;
use crate::{await_error, await_size, size, with_size};

fn following<C: Centre>() -> (C, Registry) {
    let centre = C::holding(&with_size(3));
    let builder = Registry::builder(centre.url(SECRET));
    let registry = builder.timeout(crate::PATIENCE).open().unwrap();
    assert_eq!(size(&registry), Some(3));
    (centre, registry)
}

/// Publishes a size, and checks that nothing else has changed the pool since it had 3.
fn mend(centre: &impl Centre, registry: &Registry) {
    centre.write(Some(&with_size(7)));
    await_size(registry, 7);
    let history = registry.history();
    assert_eq!(history.len(), 1, "{history:?}");
    assert!(!format!("{history:?} {registry:?}").contains(SECRET));
}

fn each_change_is_applied<C: Centre>() {
    let (centre, registry) = following::<C>();
    for size in 4..8 {
        centre.write(Some(&format!("# 线程池 & = + %41\n{}", with_size(size))));
        await_size(&registry, size);
    }
    (10..=20).for_each(|size| centre.write(Some(&with_size(size))));
    await_size(&registry, 20);
}

fn a_bad_value_changes_nothing<C: Centre>() {
    let (centre, registry) = following::<C>();
    centre.write(Some(&with_size(0)));
    await_error(&registry, ":3: pools.a.max_size: must be at least 1");
    mend(&centre, &registry);
}

fn a_deleted_key_changes_nothing_and_may_come_back<C: Centre>() {
    let (centre, registry) = following::<C>();
    centre.write(None);
    await_error(&registry, "there is no such");
    mend(&centre, &registry);
}

fn a_killed_server_changes_nothing_and_is_followed_again<C: Centre>() {
    let (mut centre, registry) = following::<C>();
    centre.kill();
    await_error(&registry, "cannot reach the server");
    centre.start();
    mend(&centre, &registry);
}

fn a_server_whose_revision_has_gone_backwards_is_followed<C: Centre>() {
    let (mut centre, registry) = following::<C>();
    (0..10).for_each(|n| centre.write(Some(&format!("{}# {n}", with_size(3)))));
    centre.write(Some(&with_size(0)));
    await_error(&registry, "max_size");
    centre.wipe();
    await_error(&registry, "cannot reach the server");
    centre.start();
    centre.write(Some(&with_size(3)));
    await_size(&registry, 3);
    mend(&centre, &registry);
}

fn a_server_that_is_down_at_the_start_is_followed_once_it_is_up<C: Centre>() {
    let mut centre = C::new();
    let error = livepool::Document::load(centre.url(SECRET))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("cannot reach the server") && !error.contains(SECRET),
        "{error}"
    );

    let registry = Registry::builder(centre.url(SECRET))
        .timeout(Duration::ZERO)
        .fallback(with_size(3))
        .open()
        .unwrap();
    assert_eq!(size(&registry), Some(3));
    await_error(&registry, "cannot reach the server");
    centre.start();
    mend(&centre, &registry);
}

fn a_wrong_credential_is_refused_and_not_shown<C: Centre>() {
    let centre = C::holding(&with_size(3));
    let builder = Registry::builder(centre.url("open-barley"));
    let error = builder.timeout(crate::PATIENCE).open().unwrap_err();
    let error = format!("{error:#} {error:?}");
    assert!(
        error.contains("refused") && !error.contains("barley"),
        "{error}"
    );
    assert!(!error.contains("cannot reach"), "{error}");
}

fn a_host_that_is_down_is_passed_over<C: Centre>() {
    let (centre, dead) = (C::holding(&with_size(3)), centres::Ports::claim());
    let hosts = format!("127.0.0.1:{},127.0.0.1:", dead.first);
    let builder = Registry::builder(centre.url(SECRET).replace("127.0.0.1:", &hosts));
    mend(&centre, &builder.timeout(crate::PATIENCE).open().unwrap());
}

macro_rules! suite {
    ($module:ident, $centre:ty $(, $attribute:meta)?) => {
        suite!(@ $module, $centre, [$(#[$attribute])?],
            each_change_is_applied,
            a_bad_value_changes_nothing,
            a_deleted_key_changes_nothing_and_may_come_back,
            a_killed_server_changes_nothing_and_is_followed_again,
            a_server_whose_revision_has_gone_backwards_is_followed,
            a_server_that_is_down_at_the_start_is_followed_once_it_is_up,
            a_wrong_credential_is_refused_and_not_shown,
            a_host_that_is_down_is_passed_over
        );
    };
    (@ $module:ident, $centre:ty, $attributes:tt, $($case:ident),*) => {
        mod $module {
            use super::*;
            $(suite!(@case $attributes, $case, $centre);)*
        }
    };
    (@case [$($attribute:tt)*], $case:ident, $centre:ty) => {
        #[test]
        $($attribute)*
        fn $case() {
            super::$case::<$centre>();
        }
    };
}

#[cfg(feature = "apollo")]
suite!(fake_apollo, Fake<fakes::Apollo>);
#[cfg(feature = "nacos")]
suite!(fake_nacos_3_2, Fake<fakes::Nacos32>);
#[cfg(feature = "polaris")]
suite!(fake_polaris, Fake<fakes::Polaris>);
#[cfg(feature = "nacos-grpc")]
suite!(nacos_grpc, WithoutV1, ignore = "needs r-nacos");
#[cfg(feature = "consul")]
suite!(consul, Real<centres::Consul>, ignore = "needs Consul");
#[cfg(feature = "etcd")]
suite!(etcd, Real<centres::Etcd>, ignore = "needs etcd");
#[cfg(feature = "nacos")]
suite!(nacos, Real<centres::Nacos>, ignore = "needs r-nacos");
#[cfg(feature = "zookeeper")]
suite!(
    zookeeper,
    Real<centres::ZooKeeper>,
    ignore = "needs ZooKeeper"
);
