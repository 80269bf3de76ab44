package scenario

import (
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/result"
)

// The largest scenarios that are accepted.
const (
	MaxCells       = 1000
	MaxRuns        = result.MaxRuns // cells times repeats
	MaxQueues      = 100_000
	MaxBindings    = 2_000_000
	MaxKeys        = 2_000_000
	MaxProducers   = 10_000
	MaxConsumers   = 200_000 // over all queues
	MaxPrefetch    = core.MaxPrefetch
	MaxBatch       = 65_536
	MaxSize        = core.MaxBodyBytes
	MaxInFlight    = 10_000_000 // also bounds a backlog's copies
	MaxRate        = 1e9
	MaxCount       = 1e13 // a stamp's sequence has 48 bits
	MaxDuration    = result.MaxDuration
	MaxWait        = time.Minute // a round trip
	MaxWork        = time.Hour
	MaxMembers     = 5000 // flows, and as many services
	MaxConcurrency = 65_535
	MaxAttempts    = 1_000_000
	MaxInstances   = 10_000

	// maxBatched bounds producers times batch: each producer has a buffer of a batch.
	maxBatched = 4_000_000
	// maxHeaderSets bounds the headers workload's bindings and keys, each of which holds a table.
	maxHeaderSets = 1_000_000
	// MaxHeldBytes bounds the bodies that a real broker, or producers' buffers, are asked to hold.
	MaxHeldBytes = 4 << 30
	// maxMemberCells bounds cells times flows and services.
	maxMemberCells = 200_000
	// maxFileValues bounds a file's values, which aliases can multiply.
	maxFileValues = 500_000
	maxFileBytes  = 8 << 20
)
