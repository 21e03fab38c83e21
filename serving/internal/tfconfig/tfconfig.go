// Package tfconfig reads TensorFlow Serving's configuration files, which are protobuf messages as text.
package tfconfig

import (
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/serving/batching"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
)

// Read fills message from the file at path.
func Read(path string, message proto.Message) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return status.From(err)
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err == nil {
		err = prototext.Unmarshal(text, message)
	}
	if err != nil {
		reason := strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:"))
		return status.Errorf(status.InvalidArgument, "%q is not a valid %s: %.300s", path, proto.MessageName(message).Name(), reason)
	}
	return nil
}

// ReadBatching returns base with its sizes and its timeout replaced by those of a file of batching parameters.
func ReadBatching(path string, base batching.Options) (batching.Options, error) {
	var p tfservingpb.BatchingParameters
	if err := Read(path, &p); err != nil {
		return base, err
	}
	o := base
	o.MaxBatchSize = clamp(p.GetMaxBatchSize().GetValue())
	o.MaxRequestSize = o.MaxBatchSize
	o.SplitLargeRequests = p.GetEnableLargeBatchSplitting().GetValue()
	if o.SplitLargeRequests && p.GetMaxExecutionBatchSize() != nil {
		o.MaxBatchSize = clamp(p.GetMaxExecutionBatchSize().GetValue())
	}
	o.AllowedBatchSizes = nil
	for _, size := range p.GetAllowedBatchSizes() {
		o.AllowedBatchSizes = append(o.AllowedBatchSizes, clamp(size))
	}
	o.PadVariableLength = p.GetPadVariableLengthInputs()
	o.Timeout = time.Duration(clamp(p.GetBatchTimeoutMicros().GetValue())) * time.Microsecond
	if p.GetMaxEnqueuedBatches() != nil {
		o.MaxQueuedBatches = clamp(p.GetMaxEnqueuedBatches().GetValue())
	}
	if p.GetNumBatchThreads() != nil {
		o.Concurrency = clamp(p.GetNumBatchThreads().GetValue())
	}
	return o, status.Annotate(o.Validate(), "%q", path)
}

// clamp leaves a negative number negative, and so wrong. Files use huge ones to say "no bound".
func clamp(n int64) int { return int(min(max(n, -1), math.MaxInt32)) }
