package serving

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorwire"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	warmUpFile       = "assets.extra/tf_serving_warmup_requests"
	maxWarmUpRecords = 1000
	// maxWarmUpBytes bounds the inputs of one warm-up call.
	maxWarmUpBytes = 1 << 30
	// zerosTimeout bounds a call on made-up inputs, on which a loop may never end.
	zerosTimeout = 5 * time.Second
)

// warmUp replays the model's warm-up file. Without one it makes a call on zeros.
func (v *Version) warmUp(ctx context.Context, folder string, rounds int) error {
	path := filepath.Join(folder, warmUpFile)
	if !isFile(path) {
		v.callWithZeros(ctx)
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	count := 0
	for ; len(data) > 0; count++ {
		if count == maxWarmUpRecords {
			return status.Errorf(status.InvalidArgument, "%q has more than %d records", path, maxWarmUpRecords)
		}
		var record []byte
		record, data, err = cutRecord(data)
		for round := 0; round < rounds && err == nil; round++ {
			err = v.replay(ctx, record)
		}
		if err != nil {
			return status.Annotate(err, "record %d of %q", count, path)
		}
	}
	v.logger.Info("warmed up", "records", count)
	return nil
}

// cutRecord takes one record off the front of a TFRecord file: its length and then its bytes, each with a checksum.
func cutRecord(data []byte) (record, rest []byte, err error) {
	length, rest, ok := cutChecked(data, 8)
	if ok {
		record, rest, ok = cutChecked(rest, binary.LittleEndian.Uint64(length))
	}
	if !ok {
		return nil, nil, status.Errorf(status.DataLoss, "the file is cut short, damaged, or not an uncompressed TFRecord file")
	}
	return record, rest, nil
}

func cutChecked(data []byte, size uint64) (checked, rest []byte, ok bool) {
	const checksumBytes, maskOffset = 4, 0xa282ead8
	if len(data) < checksumBytes || size > uint64(len(data)-checksumBytes) {
		return nil, nil, false
	}
	checksum := crc32.Checksum(data[:size], crc32.MakeTable(crc32.Castagnoli))
	masked := bits.RotateLeft32(checksum, -15) + maskOffset
	return data[:size], data[size+checksumBytes:], masked == binary.LittleEndian.Uint32(data[size:])
}

// replay runs the request of one PredictionLog. It passes by the queue, so the metrics do not see it.
func (v *Version) replay(ctx context.Context, record []byte) error {
	var log tfservingpb.PredictionLog
	if err := proto.Unmarshal(record, &log); err != nil {
		return status.Errorf(status.InvalidArgument, "it is not a PredictionLog: %w", err)
	}
	lease := budget.New(maxWarmUpBytes).Lease()
	onExamples := func(spec *tfservingpb.ModelSpec, input *tfservingpb.Input) error {
		examples, err := tensorwire.FromExamples(input, lease)
		if err != nil {
			return err
		}
		return v.callDirectly(ctx, spec.GetSignatureName(), kfrt.Inputs{tensorwire.ExamplesInput: examples})
	}
	switch log := log.GetLogType().(type) {
	case *tfservingpb.PredictionLog_PredictLog_:
		request := log.PredictLog.GetRequest()
		inputs, err := tensorwire.FromProtos(request.GetInputs(), lease)
		if err != nil {
			return err
		}
		return v.callDirectly(ctx, request.GetModelSpec().GetSignatureName(), inputs, request.GetOutputFilter()...)
	case *tfservingpb.PredictionLog_ClassifyLog_:
		return onExamples(log.ClassifyLog.GetRequest().GetModelSpec(), log.ClassifyLog.GetRequest().GetInput())
	case *tfservingpb.PredictionLog_RegressLog_:
		return onExamples(log.RegressLog.GetRequest().GetModelSpec(), log.RegressLog.GetRequest().GetInput())
	case *tfservingpb.PredictionLog_MultiInferenceLog_:
		request := log.MultiInferenceLog.GetRequest()
		for _, task := range request.GetTasks() {
			if err := onExamples(task.GetModelSpec(), request.GetInput()); err != nil {
				return err
			}
		}
		return nil
	default:
		return status.Errorf(status.Unimplemented, "it is not a Predict, Classify, Regress or MultiInference log")
	}
}

// callDirectly also compiles for the shapes of the inputs, which would otherwise happen once they had recurred.
func (v *Version) callDirectly(ctx context.Context, name string, inputs kfrt.Inputs, outputs ...string) error {
	s, err := v.findSignature(name)
	if err != nil {
		return err
	}
	route, err := s.routeTo(outputs)
	if err != nil {
		return err
	}
	arguments, err := s.arrange(inputs)
	if err != nil {
		return err
	}
	if err := route.callable.Warm(ctx, arguments...); err != nil {
		return err
	}
	_, err = route.callable.Call(ctx, arguments...)
	return err
}

// callWithZeros lets the default signature plan and touch its memory. Many models cannot take zeros, so a failure
// means nothing.
func (v *Version) callWithZeros(ctx context.Context) {
	s, err := v.findSignature("")
	if err != nil || s.err != nil || s.whole.callable.ChangesState() {
		return
	}
	lease := budget.New(maxWarmUpBytes).Lease()
	inputs := kfrt.Inputs{}
	for _, info := range s.Inputs {
		shape := make(tensor.Shape, len(info.Shape.Dims))
		for i, size := range info.Shape.Dims {
			shape[i] = max(size, -size) // An open size is -1, and becomes 1.
		}
		elements, err := shape.CheckedLen()
		if err != nil || lease.Reserve(elements, info.DType.Size()) != nil {
			return
		}
		inputs[info.Name], _ = tensor.New(info.DType, shape...) // The call refuses an input that could not be made.
	}
	ctx, cancel := context.WithTimeout(ctx, zerosTimeout)
	defer cancel()
	if err := v.callDirectly(ctx, "", inputs); err != nil {
		v.logger.Debug("the model cannot be warmed up on zeros", "error", err)
	}
}
