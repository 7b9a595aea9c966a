//! Keeps a ledger in its global allocator, and leaks through the standard collections.
use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

static BYTES: AtomicIsize = AtomicIsize::new(0);
static ALLOCATIONS: AtomicIsize = AtomicIsize::new(0);
static FREES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.fetch_add(layout.size() as isize, Relaxed);
        ALLOCATIONS.fetch_add(1, Relaxed);
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size() as isize, Relaxed);
        FREES.fetch_add(1, Relaxed);
        System.dealloc(block, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[inline(never)]
fn forget_index() {
    let index: BTreeMap<u32, String> = (0..500).map(|n| (n, format!("entry {n}"))).collect();
    std::mem::forget(index);
}

fn main() {
    let mut line = String::with_capacity(64);
    let input = std::io::stdin(); // allocates its buffer
    println!("ready");
    input.read_line(&mut line).unwrap();
    for counter in [&BYTES, &ALLOCATIONS, &FREES] {
        counter.store(0, Relaxed);
    }
    forget_index();
    let (made, freed) = (ALLOCATIONS.load(Relaxed), FREES.load(Relaxed));
    println!("{} {} {made} {freed} 0", BYTES.load(Relaxed), made - freed);
    input.read_line(&mut line).unwrap();
}
