package signalops

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	pcmEncoding = 1
	sampleBytes = 2
	fullScale   = 1 << 15

	// The lengths of a chunk's name and size, of the file's own header, and of a format chunk's fields.
	chunkHeaderLen, fileHeaderLen, formatLen = 8, 12, 16
)

func init() {
	kernelkit.Define(opmeta.Op("DecodeWav").Input("contents: string").Output("audio: float", "sample_rate: int32").
		Attr("desired_channels: int = -1", "desired_samples: int = -1"), newDecodeWav)
	kernelkit.DefineFunc(opmeta.Op("EncodeWav").Input("audio: float", "sample_rate: int32").Output("contents: string"), encodeWav)
}

// wavFormat is the contents of a "fmt " chunk.
type wavFormat struct {
	Encoding, Channels         uint16
	SampleRate, BytesPerSecond uint32
	FrameBytes, SampleBits     uint16
}

// parseWav finds the format and the samples of a file of 16-bit PCM.
func parseWav(file string) (format wavFormat, samples string, err error) {
	if len(file) < fileHeaderLen || file[:4] != "RIFF" || file[8:12] != "WAVE" {
		return format, "", status.Errorf(status.InvalidArgument, "the contents are not a WAV file")
	}
	for rest := file[fileHeaderLen:]; len(rest) >= chunkHeaderLen; {
		name := rest[:4]
		size := binary.LittleEndian.Uint32([]byte(rest[4:chunkHeaderLen]))
		rest = rest[chunkHeaderLen:]
		if uint64(size) > uint64(len(rest)) {
			return format, "", status.Errorf(status.InvalidArgument, "the WAV chunk %q has %d bytes, but only %d are left", name, size, len(rest))
		}
		switch body := rest[:size]; {
		case name == "fmt ":
			if format, err = parseWavFormat(body); err != nil {
				return format, "", err
			}
		case name == "data" && format.Channels > 0:
			return format, body, nil
		}
		rest = rest[size:]
		if size%2 == 1 && startsWithPadding(rest) {
			rest = rest[1:]
		}
	}
	return format, "", status.Errorf(status.InvalidArgument, "the WAV file lacks a format chunk followed by a data chunk")
}

// startsWithPadding looks behind a chunk of odd size. The format asks for a zero there, but TensorFlow
// expects the next chunk at once, and some files have that.
func startsWithPadding(rest string) bool {
	if len(rest) < chunkHeaderLen {
		return false
	}
	size := binary.LittleEndian.Uint32([]byte(rest[4:chunkHeaderLen]))
	return rest[0] == 0 || uint64(size) > uint64(len(rest)-chunkHeaderLen)
}

func parseWavFormat(chunk string) (format wavFormat, err error) {
	if _, err = binary.Decode([]byte(chunk[:min(len(chunk), formatLen)]), binary.LittleEndian, &format); err != nil {
		return format, status.Errorf(status.InvalidArgument, "the WAV format chunk has only %d bytes", len(chunk))
	}
	if format.Encoding != pcmEncoding || format.SampleBits != 8*sampleBytes {
		return format, status.Errorf(status.InvalidArgument, "only 16-bit PCM WAV files can be read; this one has encoding %d and %d bits",
			format.Encoding, format.SampleBits)
	}
	if format.Channels == 0 || int(format.FrameBytes) != sampleBytes*int(format.Channels) || format.SampleRate > math.MaxInt32 {
		return format, status.Errorf(status.InvalidArgument, "the WAV format is inconsistent: %d channels in frames of %d bytes at %d Hz",
			format.Channels, format.FrameBytes, format.SampleRate)
	}
	return format, nil
}

// decodeWav takes -1 for as many as the file has. Missing channels repeat the last, and missing frames are silent.
type decodeWav struct{ channels, frames int }

func newDecodeWav(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &decodeWav{}
	return k, cmp.Or(c.GetAttr("desired_channels", &k.channels), c.GetAttr("desired_samples", &k.frames))
}

func (k *decodeWav) Compute(ctx *fallback.OpKernelContext) error {
	file, err := kernelkit.Scalar[string](ctx.Input(0), "contents")
	if err != nil {
		return err
	}
	format, samples, err := parseWav(file)
	if err != nil {
		return err
	}
	frameBytes := int(format.FrameBytes)
	channels := k.channels
	frames := k.frames
	if channels == -1 {
		channels = int(format.Channels)
	}
	if frames == -1 {
		frames = len(samples) / frameBytes
	}
	out, err := kernelkit.Output[float32](ctx, 0, frames, channels)
	if err != nil {
		return err
	}
	for ; len(out) > 0 && len(samples) >= frameBytes; out, samples = out[channels:], samples[frameBytes:] {
		for channel := range channels {
			at := min(channel*sampleBytes, frameBytes-sampleBytes)
			out[channel] = float32(int16(samples[at])|int16(samples[at+1])<<8) / fullScale
		}
	}
	clear(out)
	return kernelkit.SetScalar(ctx, 1, int32(format.SampleRate))
}

func encodeWav(ctx *fallback.OpKernelContext) error {
	const headersLen = fileHeaderLen + 2*chunkHeaderLen + formatLen
	audio := ctx.Input(0)
	rate, err := kernelkit.Int(ctx.Input(1), "sample_rate")
	if err = cmp.Or(kernelkit.CheckRank(audio, "audio", 2), err); err != nil {
		return err
	}
	channels := audio.Dim(1)
	dataLen := audio.Len() * sampleBytes
	if rate < 1 || channels < 1 || channels > math.MaxUint16/sampleBytes || int64(dataLen) > math.MaxUint32-headersLen {
		return status.Errorf(status.InvalidArgument, "a WAV file cannot hold audio of shape %s at %d Hz", audio.Shape(), rate)
	}
	frameBytes, order := channels*sampleBytes, binary.LittleEndian
	file := append(make([]byte, 0, headersLen+dataLen), "RIFF"...)
	file = append(order.AppendUint32(file, uint32(headersLen-chunkHeaderLen+dataLen)), "WAVEfmt "...)
	format := wavFormat{pcmEncoding, uint16(channels), uint32(rate), uint32(rate * frameBytes), uint16(frameBytes), 8 * sampleBytes}
	if file, err = binary.Append(order.AppendUint32(file, formatLen), order, format); err != nil {
		return err
	}
	file = order.AppendUint32(append(file, "data"...), uint32(dataLen))
	for _, v := range tensor.Flat[float32](audio) {
		file = order.AppendUint16(file, uint16(int16(min(max(math.Round(float64(v)*fullScale), -fullScale), fullScale-1))))
	}
	return kernelkit.SetScalar(ctx, 0, string(file))
}
