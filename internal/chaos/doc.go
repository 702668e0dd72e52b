// Package chaos checks the guarantees under faults. It holds only tests, which run the real binary.
//
// Without settings they are the quick part. WARRENER_CHAOS_FAULTS=N runs at least N faults of
// all kinds, and WARRENER_CHAOS_SEED chooses the operations and the points at which they are hit.
package chaos
