// Package simulate lets a benchmark see how a host would cut its work on cores that the machine does not have.
package simulate

import "time"

// Observer is told how long each chunk of a parallel loop took, and among how many threads it would be shared.
type Observer func(chunks []time.Duration, threads int)

// Attach stops the workers of a new *hostctx.Host. It then plans as if they were all free, and runs the chunks one by
// one on its caller. Package hostctx sets it.
var Attach func(host any, observer Observer)
