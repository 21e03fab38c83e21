//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// oracle asks TensorFlow in a child process, because many of its kernels abort on a call that they do
// not expect. Both the question and the answer are an encoded NodeDef, with the tensors in one attribute.
type oracle struct {
	t         *testing.T
	child     *exec.Cmd
	questions *gob.Encoder
	answers   *gob.Decoder
	aborts    int
}

const (
	oracleVariable = "KFRT_BE_THE_ORACLE"
	tensorsAttr    = "_tensors"
	// patience ends a kernel that loops for ever. It also has to cover loading the library.
	patience = 20 * time.Second
)

func newOracle(t *testing.T) *oracle {
	o := &oracle{t: t}
	o.start()
	t.Cleanup(o.stop)
	return o
}

func (o *oracle) start() {
	o.child = exec.Command(os.Args[0], "-test.run=^TestOracleProcess$")
	o.child.Env = append(os.Environ(), oracleVariable+"=1")
	questions, err := o.child.StdinPipe()
	require.NoError(o.t, err)
	answers, err := o.child.StdoutPipe()
	require.NoError(o.t, err)
	require.NoError(o.t, o.child.Start())
	o.questions, o.answers = gob.NewEncoder(questions), gob.NewDecoder(answers)
}

func (o *oracle) stop() {
	_ = o.child.Process.Kill() // It may have ended already, and either way Wait reports a signal.
	_ = o.child.Wait()
}

// ask reports false if TensorFlow refuses the call, dies of it or hangs.
func (o *oracle) ask(op string, tr trial) (outputs []*tensor.Tensor, isAnswered bool) {
	question := &tfpb.NodeDef{Op: op, Attr: attrs(tensorsAttr, tr.inputs)}
	maps.Copy(question.Attr, tr.attrs)
	child := o.child.Process
	defer time.AfterFunc(patience, func() { _ = child.Kill() }).Stop()
	answer, err := &tfpb.NodeDef{}, send(o.questions, question)
	if err != nil || receive(o.answers, answer) != nil {
		o.aborts++
		o.stop()
		o.start()
		return nil, false
	}
	err = opmeta.Attrs(answer.GetAttr()).Get(tensorsAttr, &outputs)
	return outputs, err == nil
}

// TestOracleProcess is the child of an oracle, and no test.
func TestOracleProcess(t *testing.T) {
	if os.Getenv(oracleVariable) == "" {
		t.Skip("only the differential test runs this")
	}
	env, questions, answers := foreignEnvironment(t, tensorFlow(t)), gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		question, answer := &tfpb.NodeDef{}, &tfpb.NodeDef{}
		if err := receive(questions, question); errors.Is(err, io.EOF) {
			return
		}
		var inputs []*tensor.Tensor
		require.NoError(t, opmeta.Attrs(question.GetAttr()).Get(tensorsAttr, &inputs))
		if outputs, err := execute(env, question.GetOp(), question.GetAttr(), inputs...); err == nil {
			answer.Attr = attrs(tensorsAttr, outputs)
		}
		require.NoError(t, send(answers, answer))
	}
}

func send(to *gob.Encoder, message *tfpb.NodeDef) error {
	data, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return to.Encode(data)
}

func receive(from *gob.Decoder, message *tfpb.NodeDef) error {
	var data []byte
	if err := from.Decode(&data); err != nil {
		return err
	}
	return proto.Unmarshal(data, message)
}
