//! Work of any type in a value of one size, with no allocation if it is small.

use std::any::TypeId;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::{Ending, Name, NoUserCode, Panic, Properties, TaskError, TaskId, Work};
use crate::sync::{Nanos, now};

/// The place in the user's source where a task was submitted.
pub(crate) type Site = &'static Location<'static>;

/// A site that one thread writes for each task, and any may read.
#[derive(Default)]
pub(crate) struct SiteCell(AtomicPtr<Location<'static>>);

impl SiteCell {
    #[inline(always)]
    pub(crate) fn set(&self, site: Site) {
        self.0.store(ptr::from_ref(site).cast_mut(), Relaxed);
    }

    pub(crate) fn get(&self) -> Option<Site> {
        // SAFETY: it is null, or points to one of the program's constants.
        unsafe { self.0.load(Relaxed).as_ref() }
    }
}

/// With the two pointers of a job and the queue's stamp, this fills one cache line. It is a cell
/// because the work, which is borrowed through a `&Job`, may hold one.
type Storage = MaybeUninit<UnsafeCell<[u64; 5]>>;

/// Invariant: `storage` holds a live value of the type that `methods` was made for.
#[repr(C)]
pub(crate) struct Job {
    methods: &'static Methods,
    site: Site,
    storage: Storage,
    send_but_not_sync: PhantomData<Box<dyn Send>>,
}

type Run = unsafe fn(*const Storage, &dyn Fn(Ending<'_>));

/// `run` and `abandon` move the value out of the storage that they are given.
struct Methods {
    run: Run,
    is_annotated: bool,
    abandon: unsafe fn(*const Storage, TaskError),
    is_withdrawn: unsafe fn(*const Storage) -> bool,
    properties: unsafe fn(*const Storage) -> Properties,
    name: unsafe fn(*const Storage) -> Option<Name>,
    id: unsafe fn(*const Storage) -> Option<TaskId>,
    type_id: fn() -> TypeId,
}

/// # Safety
/// `storage` holds a live `W` that nothing uses afterwards.
unsafe fn take<W>(storage: *const Storage) -> W {
    // SAFETY: the caller's promise; `Job::store` checked size and alignment.
    unsafe { storage.cast::<W>().read() }
}

impl Job {
    pub(crate) const fn holds_inline<W>() -> bool {
        size_of::<W>() <= size_of::<Storage>() && align_of::<W>() <= align_of::<Storage>()
    }

    #[inline(always)]
    pub(crate) fn new<W: Work>(work: W, site: Site) -> Self {
        if Self::holds_inline::<W>() {
            Self::store(work, site)
        } else {
            Self::store(Box::new(work), site)
        }
    }

    #[inline(always)]
    fn store<W: Work>(work: W, site: Site) -> Self {
        assert!(Self::holds_inline::<W>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large and aligned enough, as just asserted.
        unsafe { storage.as_mut_ptr().cast::<W>().write(work) };
        let methods = &const {
            Methods {
                // SAFETY: only called on this job's storage, by a method that consumes the job.
                run: |storage, ended| unsafe { take::<W>(storage) }.run(ended),
                // SAFETY: as for `run`.
                abandon: |storage, why| unsafe { take::<W>(storage) }.abandon(why),
                // SAFETY: only called on this job's storage, by a method that borrows the job.
                is_withdrawn: |storage| unsafe { &*storage.cast::<W>() }.is_withdrawn(),
                // SAFETY: as for `is_withdrawn`.
                properties: |storage| unsafe { &*storage.cast::<W>() }.properties(),
                // SAFETY: as for `is_withdrawn`.
                id: |storage| unsafe { &*storage.cast::<W>() }.id(),
                // SAFETY: as for `is_withdrawn`.
                name: |storage| unsafe { &*storage.cast::<W>() }.name(),
                type_id: TypeId::of::<W>,
                is_annotated: W::IS_ANNOTATED,
            }
        };
        Self {
            methods,
            site,
            storage,
            send_but_not_sync: PhantomData,
        }
    }

    pub(crate) fn site(&self) -> Site {
        self.site
    }

    /// See [`Work::run`].
    pub(crate) fn run(self, ended: &dyn Fn(Ending<'_>)) {
        // SAFETY: the job is ours, and is not dropped.
        unsafe { Self::run_at(&*ManuallyDrop::new(self), ended) }
    }

    /// Runs a job where it lies.
    ///
    /// # Safety
    /// `job` points to a live job that nothing uses or drops afterwards.
    #[inline(always)]
    pub(crate) unsafe fn run_at(job: *const Self, ended: &dyn Fn(Ending<'_>)) {
        NoUserCode::assert_not_now();
        // SAFETY: the invariant holds, and the caller gives the job up.
        unsafe { ((*job).methods.run)(&raw const (*job).storage, ended) }
    }

    /// See [`Work::abandon`].
    pub(crate) fn abandon(self, why: TaskError) {
        NoUserCode::assert_not_now();
        let job = ManuallyDrop::new(self);
        // SAFETY: the invariant holds, and the job is not dropped.
        unsafe { (job.methods.abandon)(&raw const job.storage, why) }
    }

    /// Ends a task that never began, because of this panic in code that should have led to it.
    pub(crate) fn fail(self, panic: Panic, ended: &dyn Fn(Ending<'_>)) {
        let for_room = self.peek::<Waited>().map_or(0, |it| it.for_room);
        ended(Ending::new(Some(&panic), true).after_waiting(for_room));
        self.abandon(TaskError::Panicked(panic));
    }

    /// See [`Work::is_withdrawn`].
    pub(crate) fn is_withdrawn(&self) -> bool {
        // SAFETY: the invariant holds.
        unsafe { (self.methods.is_withdrawn)(&raw const self.storage) }
    }

    /// See [`Work::id`].
    pub(crate) fn id(&self) -> Option<TaskId> {
        // SAFETY: the invariant holds.
        unsafe { (self.methods.id)(&raw const self.storage) }
    }

    pub(crate) fn properties(&self) -> Properties {
        // SAFETY: the invariant holds.
        unsafe { (self.methods.properties)(&raw const self.storage) }
    }

    /// See [`Work::IS_ANNOTATED`].
    #[inline(always)]
    pub(crate) fn is_annotated(&self) -> bool {
        self.methods.is_annotated
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> Option<Name> {
        // SAFETY: the invariant holds.
        (self.is_annotated()).then(|| unsafe { (self.methods.name)(&raw const self.storage) })?
    }

    #[inline(always)]
    pub(crate) fn deadline(&self) -> Option<Nanos> {
        self.is_annotated().then(|| self.properties().deadline)?
    }

    #[inline(always)]
    pub(crate) fn is_past_deadline(&self) -> bool {
        self.deadline().is_some_and(|it| it <= now())
    }

    /// The work, if it is a `W` that was too large to be held inline.
    pub(crate) fn peek<W: Work>(&self) -> Option<&W> {
        let is_boxed_w = (self.methods.type_id)() == TypeId::of::<Box<W>>();
        // SAFETY: the storage holds a `Box<W>`, as just checked, and we borrow the job.
        is_boxed_w.then(|| &**unsafe { &*self.storage.as_ptr().cast::<Box<W>>() })
    }

    /// Undoes [`Job::new`]. Panics if the job was made from another type.
    pub(crate) fn into_work<W: Work>(self) -> W {
        if Self::holds_inline::<W>() {
            self.into_stored()
        } else {
            *self.into_stored::<Box<W>>()
        }
    }

    fn into_stored<W: Work>(self) -> W {
        assert_eq!((self.methods.type_id)(), TypeId::of::<W>());
        let job = ManuallyDrop::new(self);
        // SAFETY: the storage holds a `W`, as just asserted, and the job is not dropped.
        unsafe { take(&raw const job.storage) }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: the invariant holds, and nothing uses the storage after a drop.
        unsafe { (self.methods.abandon)(&raw const self.storage, TaskError::Cancelled) }
    }
}

/// A task that had to wait for room before it entered the queue.
///
/// Its stamp has the time at which it entered, from which the queue timeout counts. This keeps the
/// rest of its wait for the statistics.
pub(crate) struct Waited {
    pub(crate) job: Job,
    pub(crate) for_room: Nanos,
}

impl Work for Waited {
    const IS_ANNOTATED: bool = true;

    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let for_room = self.for_room;
        (self.job).run(&|ending| ended(ending.after_waiting(for_room)));
    }

    fn abandon(self, why: TaskError) {
        self.job.abandon(why);
    }

    fn is_withdrawn(&self) -> bool {
        self.job.is_withdrawn()
    }

    fn id(&self) -> Option<TaskId> {
        self.job.id()
    }

    fn properties(&self) -> Properties {
        self.job.properties()
    }

    fn name(&self) -> Option<Name> {
        self.job.name()
    }
}
