package savedmodel

import (
	"bytes"
	"path"
	"strings"

	"github.com/kfrt/kfrt/status"
)

// sniffBytes is how much of a file's start is used to tell its kind.
const sniffBytes = 4096

// foreignFormat is a kind of file that people take for a model we can load.
type foreignFormat struct {
	extension string
	// magic, unless empty, lies at magicOffset in such a file, whatever its name.
	magic       string
	magicOffset int
	what, fix   string
}

const (
	fromKeras   = `export a SavedModel in Python with keras.models.load_model(PATH).export("FOLDER")`
	fromArchive = "unpack it, and name the folder that holds saved_model.pb"
)

var checkpointFormat = foreignFormat{
	extension: ".index",
	what:      "a bare checkpoint, which holds weights but no signatures",
	fix:       `build the model in Python, restore the checkpoint, and write a SavedModel with tf.saved_model.save(model, "FOLDER")`,
}

var foreignFormats = []foreignFormat{
	{extension: ".h5", magic: "\x89HDF\r\n\x1a\n", what: "a Keras HDF5 (.h5) file", fix: fromKeras},
	{extension: ".keras", what: "a Keras (.keras) archive", fix: fromKeras},
	{
		extension: ".tflite", magic: "TFL3", magicOffset: 4, what: "a TensorFlow Lite (.tflite) model",
		fix: "use the SavedModel that it was converted from",
	},
	{
		extension: ".onnx", what: "an ONNX model",
		fix: "export a SavedModel from the original, or convert it to one with a tool such as onnx2tf",
	},
	checkpointFormat,
	{extension: ".zip", magic: "PK\x03\x04", what: "a zip archive", fix: fromArchive},
	{extension: ".gz", magic: "\x1f\x8b", what: "a gzip archive", fix: fromArchive},
	{extension: ".tar", magic: "ustar\x00", magicOffset: 257, what: "a tar archive", fix: fromArchive},
}

func (f foreignFormat) refuse() error {
	return status.Errorf(status.InvalidArgument, "this is %s, not a SavedModel or a GraphDef: %s", f.what, f.fix)
}

// refuseForeign returns an error if a file's name or start shows that it holds no graph of TensorFlow's.
func refuseForeign(name string, start []byte) error {
	if err := refuseLFSPointer(name, start); err != nil {
		return err
	}
	extension := strings.ToLower(path.Ext(name))
	if extension == ".meta" || extension == ".ckpt" || strings.HasPrefix(extension, ".data-") || path.Base(name) == "checkpoint" {
		return checkpointFormat.refuse()
	}
	for _, format := range foreignFormats {
		hasMagic := format.magic != "" && bytes.HasPrefix(start[min(format.magicOffset, len(start)):], []byte(format.magic))
		if hasMagic || extension == format.extension {
			return format.refuse()
		}
	}
	return nil
}

func refuseLFSPointer(name string, start []byte) error {
	if !bytes.HasPrefix(start, []byte("version https://git-lfs.")) {
		return nil
	}
	return status.Errorf(status.InvalidArgument,
		"%q is a Git LFS pointer, not the file itself: run `git lfs pull` in its repository to get the SavedModel's files", path.Base(name))
}
