package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressInterval is long enough for quick commands to show nothing, and for measurements not to notice.
const progressInterval = 250 * time.Millisecond

// showProgress draws a bar that fills over the expected time, or a spinner if that is zero,
// until stop is called. It draws nothing unless w is a terminal.
func showProgress(w io.Writer, description string, expected time.Duration) (stop func()) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	steps := int(expected / progressInterval)
	if steps == 0 {
		steps = -1
	}
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(description),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetPredictTime(false), progressbar.OptionSetSpinnerChangeInterval(0))
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for ticks := time.Tick(progressInterval); ; {
			select { // A bar that cannot be drawn is no reason to fail.
			case <-ticks:
				_ = bar.Add(1)
			case <-stopped:
				_ = bar.Clear()
				return
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}
