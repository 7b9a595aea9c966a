/* All programs are one object, as they share their maps. */
#include "annotations.h"
#include "faults.h"
#include "heap.h"
#include "last_words.h"
#include "lifecycle.h"
#include "mappings.h"
#include "samples.h"

char LICENSE[] SEC("license") = "GPL";
