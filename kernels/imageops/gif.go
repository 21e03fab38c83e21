package imageops

import (
	"errors"
	"image"
	"image/draw"
	"image/gif"
)

func openGIF(src source, onlyFirst bool) (imageFile, error) {
	config, err := gif.DecodeConfig(src.reader())
	if err != nil {
		return imageFile{}, err
	}
	file := imageFile{frames: 1, height: config.Height, width: config.Width, channels: 3}
	if !onlyFirst {
		if file.frames = countGIFFrames(src.contents); file.frames == 0 {
			return file, errors.New("it has no frames")
		}
	}
	file.decode = func(emit func(rowReader)) error {
		frames, err := decodeGIFFrames(src, file.frames)
		if err != nil {
			return err
		}
		// Like TensorFlow, this draws each frame over the last, whatever its method of disposal.
		canvas := image.NewRGBA(image.Rect(0, 0, config.Width, config.Height))
		for _, frame := range frames {
			draw.Draw(canvas, frame.Bounds(), frame, frame.Bounds().Min, draw.Over)
			emit(rowsOf(canvas))
		}
		return nil
	}
	return file, nil
}

func decodeGIFFrames(src source, count int) ([]image.Image, error) {
	if count == 1 {
		frame, err := gif.Decode(src.reader())
		return []image.Image{frame}, err
	}
	animation, err := gif.DecodeAll(src.reader())
	if err != nil {
		return nil, err
	}
	if len(animation.Image) != count {
		return nil, errors.New("its blocks are malformed")
	}
	frames := make([]image.Image, count)
	for i, frame := range animation.Image {
		frames[i] = frame
	}
	return frames, nil
}

// countGIFFrames walks over a file's blocks, so that the size of an animation is known before it is decoded.
func countGIFFrames(contents string) (frames int) {
	const (
		extension, descriptor        = 0x21, 0x2c
		screenFlags, descriptorFlags = 10, 9
	)
	byteAt := func(at int) int {
		if at < len(contents) {
			return int(contents[at])
		}
		return 0
	}
	paletteSize := func(flags int) int { return flags >> 7 * 3 << (flags&7 + 1) }
	for at := screenFlags + 3 + paletteSize(byteAt(screenFlags)); ; at++ {
		switch byteAt(at) {
		case extension:
			at += 2
		case descriptor:
			at += descriptorFlags + 2 + paletteSize(byteAt(at+descriptorFlags))
			frames++
		default:
			return frames
		}
		for byteAt(at) != 0 {
			at += 1 + byteAt(at)
		}
	}
}
