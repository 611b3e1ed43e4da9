//! A FIFO queue of linked blocks for many submitters and many workers.
//!
//! Each end is a *position*, advanced by CAS. Of every `LAP` positions, all but the last name the
//! slots of one block; the last means that the next block is being installed. A thread that is
//! preempted while it installs a block, or between claiming a slot and filling it, holds up those
//! behind it, so every wait here ends in a yield.
//!
//! The safety arguments cite these invariants.
//!
//! - **A. One owner.** Positions only grow, so each is won by one CAS at the tail and one at the
//!   head. The head never passes a tail that its taker has read.
//! - **B. Right block.** An end leaves a block only together with its position. If a thread reads
//!   the position, then the block, and then wins the CAS, the block is the position's.
//! - **C. Live block.** A block is touched only by a thread that has won one of its slots, and is
//!   released only when takers have reported every slot as read. A submitter's last touch is the
//!   store that lets its slot be read.
//! - **D. Filled slot.** A slot's stamp is zero until its job is written. It is stored with
//!   `Release` and loaded with `Acquire`.
//! - **E. Locked end.** Only the ring's one [`RingOwner`] locks an end, unlocks it or wins a slot at a
//!   locked one, and it needs `&mut self` to do so. Anyone else moves a locked end only to finish
//!   installing a block, and the end's offset is `SLOTS` until then.

use std::mem::MaybeUninit;
use std::num::NonZero;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use super::Queued;
use crate::stats::Stamp;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use crate::sync::{Backoff, Mutex, Padded, SeqCstU64, UnsafeCell};
use crate::task::{Ending, Job, Site};

const LAP: u64 = if cfg!(livepool_loom) { 3 } else { 256 };
const SLOTS: u64 = LAP - 1;
const MAX_SPARE_BLOCKS: usize = 32;

/// In an end's word, below the position: the gate is shut, or workers are diverted.
const LOCKED: u64 = 1;
const STEP: u64 = 2;

fn offset(word: u64) -> u64 {
    word / STEP % LAP
}

/// How many tasks have passed the end that has this word.
fn count(word: u64) -> u64 {
    word / STEP - word / STEP / LAP
}

#[repr(C, align(64))]
struct Slot {
    job: UnsafeCell<MaybeUninit<Job>>,
    stamp: AtomicU64,
}

#[cfg(not(livepool_loom))]
const _: () = assert!(size_of::<Slot>() == 64);

struct Block {
    slots: [Slot; SLOTS as usize],
    next: AtomicPtr<Block>,
    slots_read: AtomicU64,
}

// SAFETY: a block holds jobs, which are `Send`, and atomics.
unsafe impl Send for Block {}

impl Block {
    /// The block is made in place, since a worker with a small stack may have to make one.
    #[cfg(not(livepool_loom))]
    fn new() -> Box<Self> {
        let mut block = Box::<Self>::new_uninit();
        // SAFETY: a block is atomics and uninitialised jobs, for all of which zeros are valid.
        unsafe {
            block.as_mut_ptr().write_bytes(0, 1);
            block.assume_init()
        }
    }

    #[cfg(livepool_loom)]
    fn new() -> Box<Self> {
        Box::new(Self {
            slots: std::array::from_fn(|_| Slot {
                job: UnsafeCell::new(MaybeUninit::uninit()),
                stamp: AtomicU64::new(0),
            }),
            next: AtomicPtr::default(),
            slots_read: AtomicU64::new(0),
        })
    }

    /// A submitter clears a spare block, which brings its cache lines over all at once.
    fn clear(&self) {
        self.slots
            .iter()
            .for_each(|slot| slot.stamp.store(0, Relaxed));
        self.next.store(ptr::null_mut(), Relaxed);
        self.slots_read.store(0, Relaxed);
    }
}

#[derive(Default)]
struct End {
    word: SeqCstU64,
    /// Null until the first push, and after [`RingOwner::release_blocks`].
    block: AtomicPtr<Block>,
}

impl End {
    fn set_locked(&self, locked: bool) {
        if locked {
            self.word.fetch_or(LOCKED, SeqCst);
        } else {
            self.word.fetch_and(!LOCKED, SeqCst);
        }
    }

    /// Moves the end to the next block, for the winner of a block's last slot. It adds to the word
    /// and does not store it, since the lock bit may change meanwhile.
    fn install(&self, next: *mut Block) {
        self.block.store(next, Release);
        self.word.fetch_add(STEP, SeqCst);
    }
}

#[derive(Default)]
struct Tail {
    end: End,
    /// A count that the head has reached. Submitters refresh it only when it says "full".
    known_taken: AtomicU64,
    limit: AtomicU64,
}

#[derive(Default)]
struct Head {
    end: End,
    /// The backlog holds tasks outside the ring that are ready to run.
    more_under_lock: AtomicBool,
}

/// What submitters and workers use without a lock.
pub(crate) struct Ring {
    tail: Padded<Tail>,
    head: Padded<Head>,
    #[allow(clippy::vec_box, reason = "blocks are linked by address")]
    spares: Mutex<Vec<Box<Block>>>,
    swollen: AtomicBool,
}

impl Ring {
    #[inline]
    pub(crate) fn pushed(&self) -> u64 {
        count(self.tail.end.word.load(SeqCst))
    }

    pub(crate) fn taken(&self) -> u64 {
        count(self.head.end.word.load(SeqCst))
    }

    /// Exact if one end is still. If not, it is no more than the length at some moment in the call.
    pub(crate) fn len(&self) -> usize {
        let pushed = self.pushed();
        pushed.saturating_sub(self.taken()) as usize
    }

    /// Whether the queue has a task for a worker, here or under the lock.
    pub(crate) fn has_work(&self) -> bool {
        self.len() > 0 || self.has_more_under_lock()
    }

    pub(crate) fn has_more_under_lock(&self) -> bool {
        self.head.more_under_lock.load(Relaxed)
    }

    pub(crate) fn is_diverted(&self) -> bool {
        self.head.end.word.load(SeqCst) & LOCKED != 0
    }

    /// Counts `slots` of `block` as read, and releases the block if that completes it.
    ///
    /// # Safety
    /// The caller has won that many of its slots, is done with them, and has not reported them.
    unsafe fn report(&self, block: *mut Block, slots: u64) {
        // SAFETY: a block lives while any slot is unreported (C).
        if unsafe { &(*block).slots_read }.fetch_add(slots, AcqRel) + slots == SLOTS {
            // SAFETY: every slot has been reported, and `AcqRel` puts those reads before this.
            let block = unsafe { Box::from_raw(block) };
            let mut spares = self.spares.lock();
            if spares.len() < MAX_SPARE_BLOCKS {
                spares.push(block);
            } else {
                self.swollen.store(true, Relaxed);
            }
        }
    }

    /// Whether the ring has freed blocks since [`RingOwner::release_blocks`]. Those that it still has
    /// keep the allocator from returning that memory to the system.
    pub(crate) fn has_swollen(&self) -> bool {
        self.swollen.load(Relaxed)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        while self.take_even_if_locked().is_some() {}
        let block = self.head.end.block.load(Acquire);
        if !block.is_null() {
            // SAFETY: takers borrow the ring, so all have reported, and every earlier block has
            // been released (C). This one has unused slots, so nobody else releases it.
            drop(unsafe { Box::from_raw(block) });
        }
    }
}

/// A slot that a submitter has won. Workers wait for it, so it must be filled at once.
#[must_use]
pub(crate) struct Claim<'a> {
    // Not a reference, which would have to stay valid after the block may have been freed.
    slot: *const Slot,
    index: u64,
    ring: std::marker::PhantomData<&'a Ring>,
}

impl Claim<'_> {
    /// Returns how many tasks entered the ring before this one.
    #[inline(always)]
    pub(crate) fn fill(self, Queued { job, stamp }: Queued) -> u64 {
        // SAFETY: the block lives until the stamp is stored (C).
        let slot = unsafe { &*self.slot };
        // SAFETY: the slot is ours (A), and no taker reads it before the stamp is stored (D).
        slot.job
            .with_mut(|cell| unsafe { cell.write(MaybeUninit::new(job)) });
        slot.stamp.store(stamp.0.get(), Release);
        self.index
    }
}

impl Ring {
    /// Claims a slot, unless the gate is shut or the ring is at its limit.
    #[inline(always)]
    pub(crate) fn claim(&self) -> Option<Claim<'_>> {
        self.claim_if(|word| word & LOCKED == 0 && self.is_below_limit(count(word)))
    }

    #[inline(always)]
    fn is_below_limit(&self, pushed: u64) -> bool {
        let limit = self.tail.limit.load(Relaxed);
        pushed.saturating_sub(self.tail.known_taken.load(Relaxed)) < limit || {
            let taken = self.taken();
            self.tail.known_taken.store(taken, Relaxed);
            pushed.saturating_sub(taken) < limit
        }
    }

    #[inline(always)]
    fn claim_if(&self, allowed: impl Fn(u64) -> bool) -> Option<Claim<'_>> {
        let tail = &self.tail.end;
        let mut backoff = Backoff::default();
        // Allocated before the CAS, so that the others do not wait on the allocator.
        let mut next_block = None;
        loop {
            let word = tail.word.load(Acquire);
            let block = tail.block.load(Acquire);
            let is_last = offset(word) == SLOTS - 1;
            if !allowed(word) {
                return None;
            } else if block.is_null() {
                self.install_first_block();
            } else if is_last && next_block.is_none() {
                next_block = Some(self.fresh_block());
            } else if offset(word) == SLOTS
                || (tail
                    .word
                    .compare_exchange(word, word + STEP, SeqCst, Relaxed))
                .is_err()
            {
                backoff.wait();
            } else {
                // SAFETY: we won a slot of this block (B), and have not filled it yet (C).
                let block = unsafe { &*block };
                if let Some(next) = next_block.take_if(|_| is_last) {
                    let next = Box::into_raw(next);
                    tail.install(next);
                    // Published to the taker of this slot by the slot's stamp.
                    block.next.store(next, Relaxed);
                }
                return Some(Claim {
                    slot: &raw const block.slots[offset(word) as usize],
                    index: count(word),
                    ring: std::marker::PhantomData,
                });
            }
        }
    }

    #[cold]
    fn install_first_block(&self) {
        let _one_at_a_time = self.spares.lock();
        if self.tail.end.block.load(Relaxed).is_null() {
            let block = Box::into_raw(Block::new());
            self.head.end.block.store(block, Release);
            self.tail.end.block.store(block, Release);
        }
    }

    #[cold]
    fn fresh_block(&self) -> Box<Block> {
        let spare = self.spares.lock().pop();
        spare
            .inspect(|block| block.clear())
            .unwrap_or_else(Block::new)
    }
}

/// Why a worker got no task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Miss {
    Empty,
    Diverted,
    /// Another worker is at the head; try again.
    Contended,
}

impl Ring {
    /// Only the ring's owner and its destructor may call this (E).
    fn take_even_if_locked(&self) -> Option<(u64, Queued)> {
        let mut taker = Taker::new(self);
        let mut backoff = Backoff::default();
        loop {
            match taker.take_unless(0, || {}) {
                Ok(taken) => return Some((taken.index, taken.into_queued())),
                Err(Miss::Contended) => backoff.wait(),
                Err(Miss::Empty | Miss::Diverted) => return None,
            }
        }
    }
}

/// One worker's view of the head.
pub(crate) struct Taker<'a> {
    ring: &'a Ring,
    /// A position that the tail has reached, so that most takes leave the tail's cache line alone.
    known_tail: u64,
    /// The block in which this taker has read `unreported` slots.
    block: *mut Block,
    unreported: u64,
}

impl<'a> Taker<'a> {
    pub(crate) fn new(ring: &'a Ring) -> Self {
        Self {
            ring,
            known_tail: 0,
            block: ptr::null_mut(),
            unreported: 0,
        }
    }

    /// Takes the oldest task. Calls `before_waiting` if its submitter is still writing it.
    #[inline(always)]
    pub(crate) fn take(&mut self, before_waiting: impl FnOnce()) -> Result<Taken<'_>, Miss> {
        self.take_unless(LOCKED, before_waiting)
    }

    #[inline(always)]
    fn take_unless(
        &mut self,
        barred: u64,
        before_waiting: impl FnOnce(),
    ) -> Result<Taken<'_>, Miss> {
        let head = &self.ring.head.end;
        let word = head.word.load(Acquire);
        if word & barred != 0 {
            return Err(Miss::Diverted);
        }
        if word / STEP >= self.known_tail {
            self.known_tail = self.ring.tail.end.word.load(SeqCst) / STEP;
            if word / STEP >= self.known_tail {
                return Err(Miss::Empty);
            }
        }
        let block = head.block.load(Acquire);
        if offset(word) == SLOTS
            || (head
                .word
                .compare_exchange(word, word + STEP, SeqCst, Relaxed))
            .is_err()
        {
            return Err(Miss::Contended);
        }

        // SAFETY: we won a slot of this block (B), and have not reported it yet (C).
        let (slot, next) = unsafe { (&(*block).slots[offset(word) as usize], &(*block).next) };
        let stamp = NonZero::new(slot.stamp.load(Acquire)).unwrap_or_else(|| {
            before_waiting();
            await_stamp(slot)
        });
        if offset(word) == SLOTS - 1 {
            head.install(next.load(Relaxed));
        }
        if block != self.block {
            self.report();
        }
        // Even at the same address, it may be a new allocation since this taker last reported.
        self.block = block;
        self.unreported += 1;
        Ok(Taken {
            slot,
            stamp: Stamp(stamp),
            index: count(word),
        })
    }

    /// Lets go of the block last read from.
    #[inline(never)]
    pub(crate) fn report(&mut self) {
        let slots = std::mem::take(&mut self.unreported);
        if slots > 0 {
            // SAFETY: we won these slots, and no `Taken` is left, since each borrows us.
            unsafe { self.ring.report(self.block, slots) };
        }
    }
}

/// A filled slot that a taker has won. It borrows the taker, which cannot report the slot meanwhile.
#[must_use]
pub(crate) struct Taken<'a> {
    slot: &'a Slot,
    pub(crate) stamp: Stamp,
    index: u64,
}

impl Taken<'_> {
    #[inline(always)]
    pub(crate) fn site(&self) -> Site {
        // SAFETY: as for `into_queued`.
        (self.slot.job).with_mut(|cell| unsafe { (*cell).assume_init_ref() }.site())
    }

    #[inline(always)]
    pub(crate) fn is_annotated(&self) -> bool {
        // SAFETY: as for `into_queued`.
        (self.slot.job).with_mut(|cell| unsafe { (*cell).assume_init_ref() }.is_annotated())
    }

    pub(crate) fn into_queued(self) -> Queued {
        // SAFETY: the job has been written (D), and nobody else reads it (A).
        let job = self
            .slot
            .job
            .with_mut(|cell| unsafe { cell.read().assume_init() });
        Queued {
            job,
            stamp: self.stamp,
        }
    }

    /// [`Job::run`] without moving the job first, which took a third of a flood's time.
    #[inline(always)]
    pub(crate) fn run(self, ended: &dyn Fn(Ending<'_>)) {
        // SAFETY: as for `into_queued`.
        self.slot
            .job
            .with_mut(|cell| unsafe { Job::run_at(cell.cast(), ended) });
    }
}

impl Drop for Taker<'_> {
    fn drop(&mut self) {
        self.report();
    }
}

#[cold]
fn await_stamp(slot: &Slot) -> NonZero<u64> {
    let mut backoff = Backoff::default();
    loop {
        backoff.wait();
        if let Some(stamp) = NonZero::new(slot.stamp.load(Acquire)) {
            return stamp;
        }
    }
}

/// The right to lock the ring's ends and to move them while they are locked (E).
pub(super) struct RingOwner(Arc<Ring>);

impl Deref for RingOwner {
    type Target = Ring;

    fn deref(&self) -> &Ring {
        &self.0
    }
}

impl RingOwner {
    pub(super) fn new() -> Self {
        Self(Arc::new(Ring {
            tail: Padded::default(),
            head: Padded::default(),
            spares: Mutex::default(),
            swollen: AtomicBool::default(),
        }))
    }

    pub(super) fn share(&self) -> Arc<Ring> {
        Arc::clone(&self.0)
    }

    pub(super) fn set_diverted(&mut self, diverted: bool) {
        self.head.end.set_locked(diverted);
    }

    pub(super) fn set_gate_shut(&mut self, shut: bool) {
        self.tail.end.set_locked(shut);
    }

    /// The length at which [`Ring::claim`] fails.
    pub(super) fn set_limit(&mut self, limit: usize) {
        self.tail.limit.store(limit as u64, Relaxed);
    }

    pub(super) fn set_more_under_lock(&mut self, more: bool) {
        self.head.more_under_lock.store(more, Relaxed);
    }

    /// Pushes whether or not the gate is shut. The caller has checked that there is room.
    pub(super) fn push_past_gate(&mut self, task: Queued) -> u64 {
        self.claim_if(|_| true).expect("always allowed").fill(task)
    }

    /// Takes the oldest task even if workers are diverted, and says how many entered before it.
    pub(super) fn take_past_diversion(&mut self) -> Option<(u64, Queued)> {
        self.take_even_if_locked()
    }

    /// If the ring is empty, locked at both ends and not installing a block, frees its blocks. To
    /// do so it skips the rest of the current one, and it returns how many slots that was.
    pub(super) fn release_blocks(&mut self) -> u64 {
        let (head, tail) = (&self.head.end, &self.tail.end);
        let spares = self.spares.lock();
        let word = tail.word.load(SeqCst);
        let block = tail.block.load(Acquire);
        let is_still = word & LOCKED != 0 && offset(word) < SLOTS && head.word.load(SeqCst) == word;
        if !is_still || block.is_null() {
            return 0;
        }
        let skipped = SLOTS - offset(word);
        // Moving the positions fails the CAS of anyone who read the old block (B).
        for end in [head, tail] {
            end.block.store(ptr::null_mut(), Release);
            end.word.fetch_add((skipped + 1) * STEP, SeqCst);
        }
        drop(spares);
        // SAFETY: both ends were locked and not installing a block, so nobody else has moved them
        // (E), and we won those slots (A).
        unsafe { self.report(block, skipped) };
        *self.spares.lock() = Vec::new();
        self.swollen.store(false, Relaxed);
        skipped
    }
}
