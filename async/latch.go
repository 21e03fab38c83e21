package async

import "sync/atomic"

// Latch stands for all the values that one consumer waits for, as [RunWhenReady] does, in memory that can be used
// again. The producers keep the results, and tell the latch that they have. The zero value waits for nothing.
type Latch struct {
	// missing orders what each producer wrote before the work of the one that arrives last.
	missing atomic.Int32
	err     atomic.Pointer[error]
}

// Reset makes the latch wait for that many values. No producer may be on its way.
func (l *Latch) Reset(values int) {
	l.missing.Store(int32(values))
	if l.err.Load() != nil {
		l.err.Store(nil)
	}
}

// Arrive notes that one value is available, or has failed. It reports whether that was the last, and so whether
// the caller must run the consumer.
func (l *Latch) Arrive(err error) (isLast bool) {
	if err != nil {
		l.err.CompareAndSwap(nil, new(err))
	}
	return l.missing.Add(-1) == 0
}

// Err returns the first error that has arrived, or nil.
func (l *Latch) Err() error {
	if err := l.err.Load(); err != nil {
		return *err
	}
	return nil
}
