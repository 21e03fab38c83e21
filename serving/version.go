package serving

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// defaultSignature is TensorFlow's name for the default. It also stands for a model's only signature.
const defaultSignature = "serving_default"

// Version is one loaded version of a model. See [Manager.Acquire].
type Version struct {
	candidate
	// files is how they were when it was loaded.
	files stamp
	// label is the number as text.
	name, label, platform string
	model                 *kfrt.Model
	signatures            []*signature
	signatureDefs         map[string]*tfpb.SignatureDef
	logger                *slog.Logger
	users                 sync.WaitGroup
}

// load returns a version that is compiled and warm.
func (m *Manager) load(name string, c candidate, logger *slog.Logger) (_ *Version, err error) {
	ctx, cancel := context.WithTimeout(m.ctx, m.options.LoadTimeout)
	defer cancel()
	path, platform := locate(c.path)
	v := &Version{candidate: c, name: name, label: strconv.FormatInt(c.number, 10), platform: platform, logger: logger}
	v.model, err = m.options.Load(path, kfrt.WithHost(m.options.Host), kfrt.WithTags(m.options.Tags...), kfrt.WithLoadContext(ctx))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = v.model.Close()
		}
	}()
	if err := m.bindSignatures(v, path); err != nil {
		return nil, err
	}
	v.signatureDefs = v.describeSignatures(path, m.options.Tags)
	if m.options.WarmUpRounds > 0 {
		err = status.Annotate(v.warmUp(ctx, path, m.options.WarmUpRounds), "warm-up")
	}
	return v, err
}

// isStale is never true of a numbered version, which is replaced by one with another number.
func (v *Version) isStale() bool { return !v.isNumbered && v.stamp() != v.files }

// Model returns the loaded model, for calls that pass by the queue. Do not close it, or use it after Release.
func (v *Version) Model() *kfrt.Model { return v.model }

// Name returns the model's name.
func (v *Version) Name() string { return v.name }

// Number returns the version's number.
func (v *Version) Number() int64 { return v.number }

// Platform names the model's format as the Open Inference Protocol does, such as "tensorflow_savedmodel".
func (v *Version) Platform() string { return v.platform }

// Release undoes [Manager.Acquire]. Call it once.
func (v *Version) Release() { v.users.Done() }

// Signature describes a signature, or fails with NotFound. The empty name means the default, and a signature with
// no name of its own is called "serving_default". Do not change the result.
func (v *Version) Signature(name string) (kfrt.Signature, error) {
	s, err := v.findSignature(name)
	if err != nil {
		return kfrt.Signature{}, err
	}
	return s.Signature, nil
}

// SignatureDefs describes all the signatures as a SavedModel does. Do not change the result.
func (v *Version) SignatureDefs() map[string]*tfpb.SignatureDef { return v.signatureDefs }

func (v *Version) findSignature(name string) (*signature, error) {
	name = cmp.Or(name, defaultSignature)
	for _, s := range v.signatures {
		if s.Name == name || name == defaultSignature && len(v.signatures) == 1 {
			return s, nil
		}
	}
	names := make([]string, len(v.signatures))
	for i, s := range v.signatures {
		names[i] = s.Name
	}
	return nil, status.Errorf(status.NotFound, "the model has no signature %q; it has %q", name, names)
}

// Run is [kfrt.Model.RunSignature] through the signature's queue. It fails at once with ResourceExhausted if
// that is full.
func (v *Version) Run(ctx context.Context, signature string, inputs kfrt.Inputs, outputs ...string) (kfrt.Outputs, error) {
	s, err := v.findSignature(signature)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	results, err := s.run(ctx, inputs, outputs)
	s.metrics.observeRequest(time.Since(start), err)
	return results, err
}

func indexOf(infos []kfrt.TensorInfo, name string) int {
	return slices.IndexFunc(infos, func(info kfrt.TensorInfo) bool { return info.Name == name })
}
