package serving_test

import (
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/testmodel"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
)

const warmUpFile = "assets.extra/tf_serving_warmup_requests"

// record returns a PredictionLog, given as text, as a TFRecord.
func record(t *testing.T, text string) string {
	var log tfservingpb.PredictionLog
	require.NoError(t, prototext.Unmarshal([]byte(text), &log))
	data, err := proto.Marshal(&log)
	require.NoError(t, err)
	var out []byte
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(data))), data} {
		checksum := crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli))
		out = binary.LittleEndian.AppendUint32(append(out, part...), (checksum>>15|checksum<<17)+0xa282ead8)
	}
	return string(out)
}

func TestWarmUp(t *testing.T) {
	const examples = `input { example_list { examples { features { feature { key: "x" value { float_list { value: [1, 2] } } } } } } }`
	predict := func(name string) string {
		return record(t, `predict_log { request { inputs { key: "`+name+`"
			value { dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 2 } } float_val: 1 } } } }`)
	}
	good := predict("x") +
		record(t, `classify_log { request { model_spec { signature_name: "classify" } `+examples+` } }`) +
		record(t, `regress_log { request { model_spec { signature_name: "regress" } `+examples+` } }`) +
		record(t, `multi_inference_log { request { tasks { model_spec { signature_name: "regress" } } `+examples+` } }`)
	for _, c := range []struct {
		name, file    string
		rounds, calls int
		problem       string
	}{
		{name: "every kind", file: good, calls: 4},
		{name: "rounds", file: good, rounds: 3, calls: 12},
		{name: "turned off", file: "nonsense", rounds: -1},
		{name: "cut short", file: good[:len(good)-1], problem: "record 3"},
		{name: "failing request", file: predict("z"), problem: `no input "z"`},
		{name: "too long", file: strings.Repeat(predict("x"), 1001), problem: "more than 1000"},
	} {
		t.Run(c.name, func(t *testing.T) {
			base := t.TempDir()
			testmodel.Write(t, base, 1, testmodel.Signatures(), warmUpFile, c.file)
			manager := newManager(t, serving.Options{WarmUpRounds: c.rounds}, serving.Model{BasePath: base})
			err := manager.Sync(t.Context())
			if c.problem != "" {
				assert.ErrorContains(t, err, c.problem)
				assert.Empty(t, available(manager))
				return
			}
			require.NoError(t, err)
			version, err := manager.Acquire(latest)
			require.NoError(t, err)
			defer version.Release()
			assert.EqualValues(t, c.calls, version.Model().Stats().Calls)
		})
	}
}

func TestAnEndlessWarmUpTimesOut(t *testing.T) {
	base := t.TempDir()
	testmodel.Write(t, base, 1, testmodel.Counter(), warmUpFile,
		record(t, `predict_log { request { inputs { key: "limit" value { dtype: DT_INT64 int64_val: 9000000000000000000 } } } }`))
	manager := newManager(t, serving.Options{LoadTimeout: 100 * time.Millisecond}, serving.Model{BasePath: base})
	assert.ErrorIs(t, manager.Sync(t.Context()), status.DeadlineExceeded)
}
