package stringops

import (
	"bytes"
	"sync"
	"unicode"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op("UnicodeScript").Input("input: int32").Output("output: int32"), unicodeScript)
}

// ICU's codes for a number that is no code point, and for a code point with no script.
const invalidScript, unknownScript = -1, 103

func unicodeScript(ctx *fallback.OpKernelContext) error {
	out, err := kernelkit.Output[int32](ctx, 0, ctx.Input(0).Shape()...)
	if err != nil {
		return err
	}
	scripts := scriptByRune()
	for i, r := range tensor.Flat[rune](ctx.Input(0)) {
		out[i] = invalidScript
		if r >= 0 && r <= unicode.MaxRune {
			out[i] = int32(scripts[r])
		}
	}
	return nil
}

// scriptByRune takes a megabyte, in a process that uses the op.
var scriptByRune = sync.OnceValue(func() []uint8 {
	scripts := bytes.Repeat([]uint8{unknownScript}, unicode.MaxRune+1)
	for name, code := range scriptCodes() {
		mark := func(first, last, stride uint32) {
			for r := first; r <= last; r += stride {
				scripts[r] = code
			}
		}
		for _, span := range unicode.Scripts[name].R16 {
			mark(uint32(span.Lo), uint32(span.Hi), uint32(span.Stride))
		}
		for _, span := range unicode.Scripts[name].R32 {
			mark(span.Lo, span.Hi, span.Stride)
		}
	}
	return scripts
})

// scriptCodes returns ICU's number for each script.
func scriptCodes() map[string]uint8 {
	return map[string]uint8{
		"Adlam": 167, "Ahom": 161, "Anatolian_Hieroglyphs": 156, "Arabic": 2, "Armenian": 3, "Avestan": 117, "Balinese": 62,
		"Bamum": 130, "Bassa_Vah": 134, "Batak": 63, "Bengali": 4, "Bhaiksuki": 168, "Bopomofo": 5, "Brahmi": 65, "Braille": 46,
		"Buginese": 55, "Buhid": 44, "Canadian_Aboriginal": 40, "Carian": 104, "Caucasian_Albanian": 159, "Chakma": 118, "Cham": 66,
		"Cherokee": 6, "Chorasmian": 189, "Common": 0, "Coptic": 7, "Cuneiform": 101, "Cypriot": 47, "Cypro_Minoan": 193,
		"Cyrillic": 8, "Deseret": 9, "Devanagari": 10, "Dives_Akuru": 190, "Dogra": 178, "Duployan": 135, "Egyptian_Hieroglyphs": 71,
		"Elbasan": 136, "Elymaic": 185, "Ethiopic": 11, "Georgian": 12, "Glagolitic": 56, "Gothic": 13, "Grantha": 137, "Greek": 14,
		"Gujarati": 15, "Gunjala_Gondi": 179, "Gurmukhi": 16, "Han": 17, "Hangul": 18, "Hanifi_Rohingya": 182, "Hanunoo": 43,
		"Hatran": 162, "Hebrew": 19, "Hiragana": 20, "Imperial_Aramaic": 116, "Inherited": 1, "Inscriptional_Pahlavi": 122,
		"Inscriptional_Parthian": 125, "Javanese": 78, "Kaithi": 120, "Kannada": 21, "Katakana": 22, "Kawi": 198, "Kayah_Li": 79,
		"Kharoshthi": 57, "Khitan_Small_Script": 191, "Khmer": 23, "Khojki": 157, "Khudawadi": 145, "Lao": 24, "Latin": 25,
		"Lepcha": 82, "Limbu": 48, "Linear_A": 83, "Linear_B": 49, "Lisu": 131, "Lycian": 107, "Lydian": 108, "Mahajani": 160,
		"Makasar": 180, "Malayalam": 26, "Mandaic": 84, "Manichaean": 121, "Marchen": 169, "Masaram_Gondi": 175, "Medefaidrin": 181,
		"Meetei_Mayek": 115, "Mende_Kikakui": 140, "Meroitic_Cursive": 141, "Meroitic_Hieroglyphs": 86, "Miao": 92, "Modi": 163,
		"Mongolian": 27, "Mro": 149, "Multani": 164, "Myanmar": 28, "Nabataean": 143, "Nag_Mundari": 199, "Nandinagari": 187,
		"New_Tai_Lue": 59, "Newa": 170, "Nko": 87, "Nushu": 150, "Nyiakeng_Puachue_Hmong": 186, "Ogham": 29, "Ol_Chiki": 109,
		"Old_Hungarian": 76, "Old_Italic": 30, "Old_North_Arabian": 142, "Old_Permic": 89, "Old_Persian": 61, "Old_Sogdian": 184,
		"Old_South_Arabian": 133, "Old_Turkic": 88, "Old_Uyghur": 194, "Oriya": 31, "Osage": 171, "Osmanya": 50, "Pahawh_Hmong": 75,
		"Palmyrene": 144, "Pau_Cin_Hau": 165, "Phags_Pa": 90, "Phoenician": 91, "Psalter_Pahlavi": 123, "Rejang": 110, "Runic": 32,
		"Samaritan": 126, "Saurashtra": 111, "Sharada": 151, "Shavian": 51, "Siddham": 166, "SignWriting": 112, "Sinhala": 33,
		"Sogdian": 183, "Sora_Sompeng": 152, "Soyombo": 176, "Sundanese": 113, "Syloti_Nagri": 58, "Syriac": 34, "Tagalog": 42,
		"Tagbanwa": 45, "Tai_Le": 52, "Tai_Tham": 106, "Tai_Viet": 127, "Takri": 153, "Tamil": 35, "Tangsa": 195, "Tangut": 154,
		"Telugu": 36, "Thaana": 37, "Thai": 38, "Tibetan": 39, "Tifinagh": 60, "Tirhuta": 158, "Toto": 196, "Ugaritic": 53, "Vai": 99,
		"Vithkuqi": 197, "Wancho": 188, "Warang_Citi": 146, "Yezidi": 192, "Yi": 41, "Zanabazar_Square": 177,
	}
}
