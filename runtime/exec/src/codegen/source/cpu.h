// What code for a CPU starts with. It includes nothing, as headers take longer than kernels.
typedef long long idx;
#define HELPER static inline
#define MATH(name) __builtin_##name

// These two are also declared in call.rs.
typedef union { void *data; long long whole; double real; } Word;
typedef struct Host {
  int (*is_interrupted)(struct Host *);
  void *(*allocate)(struct Host *, long long number, const long long *shape);
  long long value, limit;
} Host;

// A kernel returns one of these, or the number of the check that failed.
#define DONE -1
#define STOPPED -2
#define FAIL(number, found, most) return host->value = (found), host->limit = (most), number

// The operations between two looks for an interrupt.
#define FUEL (1 << 18)
#define SPEND(work) \
  if (__builtin_expect((fuel -= (work)) < 0, 0)) { \
    fuel = FUEL; \
    if (host->is_interrupted(host)) return STOPPED; \
  }

// The attribute says that the result overlaps nothing.
__attribute__((malloc, noinline, unused))
static void *allocate(Host *host, long long number, const long long *shape) {
  return host->allocate(host, number, shape);
}

