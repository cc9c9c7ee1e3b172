/* The table of the kinds of file. */
#include "client/files/types/kinds.h"

#include "client/cli/paths.h"
#include "client/files/types/text.h"
#include "common/text/text.h"

#include <ctype.h>

#define TIFF_HEADER_BYTES 8
#define TAR_NAME_BYTES 100
#define TAR_MAGIC_AT 257
#define DICOM_MAGIC_AT 128
#define HDF5_MAGIC "\x89HDF\r\n\x1a\n"
#define HDF5_LEAST_USER_BLOCK 512

static uint64_t peek_u32(struct infile *file, size_t at, bool big_endian)
{
    uint64_t value = 0;

    for (size_t i = 0; i < 4; i++)
        value = value << 8 | (uint8_t)infile_peek(file, at + (big_endian ? i : 3 - i));
    return value;
}

/* Its first directory lies in the file, and has from 1 to 255 entries. */
static bool is_tiff(struct infile *file)
{
    bool big_endian = infile_peek(file, 0) == 'M';
    uint64_t at = peek_u32(file, 4, big_endian);
    unsigned char count[2];

    if (at < TIFF_HEADER_BYTES || !file->seekable)
        return at >= TIFF_HEADER_BYTES;
    return infile_read_at(file, count, sizeof count, file->position + at, &(struct error){""}) ==
               0 &&
           count[big_endian] && !count[!big_endian];
}

/* By the fields of flags, effort and system, of which few values are defined. */
static bool is_gzip(struct infile *file)
{
    int system = infile_peek(file, 9);

    return infile_peek(file, 3) < 32 && !(infile_peek(file, 8) & ~6) &&
           (system < 20 || system == 255);
}

/* A frame's header has a reserved bit, and tools leave the one beside it clear too. */
static bool is_zstd(struct infile *file)
{
    return !(infile_peek(file, 4) & 0x18);
}

/* A name and then zeros must come first, so that raw samples in a pipe are not waited for. */
static bool is_tar(struct infile *file)
{
    size_t at = 0;

    while (at < TAR_NAME_BYTES && infile_peek_by(file, at, text_deadline_ns()) >= ' ')
        at++;
    while (at && at < TAR_NAME_BYTES && infile_peek_by(file, at, text_deadline_ns()) == 0)
        at++;
    return at == TAR_NAME_BYTES && infile_peek_by(file, TAR_MAGIC_AT, text_deadline_ns()) == 'u' &&
           INFILE_HAS(file, TAR_MAGIC_AT, "ustar");
}

/* After its version comes the file's size, in 4 bytes or 8, and then a small count of traces. */
static bool is_scope_bin(struct infile *file)
{
    return isdigit(infile_peek(file, 3)) && peek_u32(file, 8, false) <= UINT8_MAX;
}

static bool is_dicom(struct infile *file)
{
    return infile_holds(file, INFILE_PEEK_BYTES) && INFILE_HAS(file, DICOM_MAGIC_AT, "DICM\2\0");
}

/* HDF5 may begin after a block of the user's own, at any power of two. */
static bool is_late_hdf5(struct infile *file)
{
    char bytes[sizeof HDF5_MAGIC - 1];

    for (uint64_t at = HDF5_LEAST_USER_BLOCK; file->seekable && at <= MIB; at *= 2)
        if (infile_read_at(file, bytes, sizeof bytes, at, &(struct error){""}) == 0 &&
            memcmp(bytes, HDF5_MAGIC, sizeof bytes) == 0)
            return true;
    return infile_holds(file, INFILE_PEEK_BYTES) &&
           INFILE_HAS(file, HDF5_LEAST_USER_BLOCK, HDF5_MAGIC);
}

/* Five small numbers, the last of them the length of the name that follows. */
static bool is_mat4(struct infile *file)
{
    enum {
        NAME_AT = 20
    };

    if (!infile_holds(file, NAME_AT + 2) || !INFILE_HAS(file, 0, "?\0\0\0?????????\0\0\0?\0\0\0"))
        return false;
    int type = infile_peek(file, 0);
    int length = infile_peek(file, 16);

    if (type % 10 > 1 || type > 51 || length < 2 || length > 64 || !peek_u32(file, 4, false) ||
        !peek_u32(file, 8, false) || infile_peek(file, 12) > 1 ||
        !isalpha(infile_peek(file, NAME_AT)))
        return false;
    for (int i = 1; i < length - 1; i++)
        if (!isalnum(infile_peek(file, NAME_AT + i)) && infile_peek(file, NAME_AT + i) != '_')
            return false;
    return infile_peek(file, NAME_AT + length - 1) == 0;
}

/* Cards of 80 letters, each with a name of 8. */
static bool is_guppi(struct infile *file)
{
    return isupper(infile_peek(file, 0)) && INFILE_HAS(file, 8, "= ") &&
           INFILE_HAS(file, 78, "  ") && INFILE_HAS(file, 88, "= ");
}

/* Its width and height, or a comment, follow. */
static bool is_netpbm(struct infile *file)
{
    size_t at = 3;

    while (at < 8 && isdigit(infile_peek(file, at)))
        at++;
    return INFILE_HAS(file, 3, "# ") ||
           (at > 3 && INFILE_HAS(file, at, " ") && isdigit(infile_peek(file, at + 1)));
}

/* Encoders fill the first frame with a tag, after side information that is all zeros. */
static bool is_mp3(struct infile *file)
{
    size_t at = 4;

    if (infile_peek(file, 1) < 0xe0)
        return false;
    while (at < 40 && infile_peek_by(file, at, text_deadline_ns()) == 0)
        at++;
    return at > 12 && (INFILE_HAS(file, at, "Xing") || INFILE_HAS(file, at, "Info"));
}

static bool is_uff(struct infile *file)
{
    return INFILE_HAS(file, 7, "    58") || INFILE_HAS(file, 7, "   151");
}

static bool is_id3(struct infile *file)
{
    return infile_peek(file, 3) >= 2 && infile_peek(file, 3) <= 4 &&
           !(peek_u32(file, 6, true) & 0x80808080);
}

static bool is_utf16(struct infile *file)
{
    size_t letter = infile_peek(file, 0) == 0xff ? 0 : 1;

    for (size_t at = 2; at < 18; at += 2)
        if (infile_peek(file, at + !letter) != 0 ||
            !(isprint(infile_peek(file, at + letter)) || isspace(infile_peek(file, at + letter))))
            return false;
    return true;
}

#define START(bytes) .start = (bytes), .start_bytes = sizeof(bytes) - 1
#define CONVERT "save its samples as .npy, WAV, TIFF or CSV"
#define EXPORT "export the trace as CSV"
#define UNPACK(command) "pipe it in through " command

/* clang-format off */
static const struct file_kind kinds[] = {
    {"a .npy array", ".npy ", START(NPY_MAGIC), .open = npy_open},
    {"WAV", ".wav .rf64 ", START("RIFF????WAVE"), .open = wav_open},
    {"WAV", START("RIFX????WAVE"), .open = wav_open},
    {"WAV", START("RF64????WAVE"), .open = wav_open},
    {"WAV", START("BW64????WAVE"), .open = wav_open},

    {"AIFF", ".aif .aiff .aifc ", START("FORM????AIF"), .open = sound_open},
    {"IFF sound", ".8svx .svx ", START("FORM????8SVX"), .open = sound_open},
    {"IFF sound", START("FORM????16SV"), .open = sound_open},
    {"CAF", ".caf ", START("caff\0\1"), .open = sound_open},
    {"W64", ".w64 ", START("riff\x2e\x91\xcf\x11"), .open = sound_open},
    {"FLAC", ".flac ", START("fLaC?\0\0\x22"), .open = sound_open},
    {"Ogg", ".ogg .oga .opus ", START("OggS\0\2"), .open = sound_open},
    {"AU", ".au .snd ", START(".snd\0\0"), .open = sound_open},
    {"AU", START("dns.??\0\0"), .open = sound_open},
    {"MP3", ".mp3 .mp2 ", START("ID3?\0"), is_id3, sound_open},
    {"MP3", START("\xff"), is_mp3, sound_open},
    {"VOC", ".voc ", START("Creative Voice File"), .open = sound_open},
    {"NIST SPHERE", ".sph .nist ", START("NIST_1A\n"), .open = sound_open},
    {"IRCAM sound", ".ircam .sf ", START("\x64\xa3\1\0"), .open = sound_open},
    {"IRCAM sound", START("\x64\xa3\2\0"), .open = sound_open},
    {"IRCAM sound", START("\x64\xa3\3\0"), .open = sound_open},
    {"IRCAM sound", START("\x64\xa3\4\0"), .open = sound_open},
    {"PAF", ".paf ", START(" paf\0\0\0\0"), .open = sound_open},
    {"PAF", START("fap \0\0\0\0"), .open = sound_open},
    {"PVF", ".pvf ", START("PVF1\n"), .open = sound_open},
    {"AVR", ".avr ", START("2BIT????????\0\0"), .open = sound_open},
    {"AVR", START("2BIT????????\xff\xff"), .open = sound_open},
    {"WVE", ".wve ", START("ALawSoundFile"), .open = sound_open},
    {"XI", ".xi ", START("Extended Instrument:"), .open = sound_open},
    {"sound", ".htk .mpc .mpc2k .sds .mat4 ", .open = sound_open},
    {"sound", ".mat5 ", START("MATLAB 5.0 MAT-file, written by libsndfile"), .open = sound_open},
    {"sound that libsndfile lacks", ".aac .ac3 .wma .wv ", START("wvpk????\x10\4"), .remedy = "convert it to WAV"},
    {"Sound Designer II", ".sd2 ", .remedy = "convert it to WAV"},
    {"SoX's own sound", ".sox ", START(".SoX??\0\0"), .remedy = "convert it to WAV"},

    {"TIFF", ".tif .tiff .btf ", START("II*\0"), is_tiff, tiff_open},
    {"TIFF", START("MM\0*"), is_tiff, tiff_open},
    {"TIFF", START("II+\0\x08\0\0\0"), .open = tiff_open},
    {"TIFF", START("MM\0+\0\x08\0\0"), .open = tiff_open},
    {"a .mat file", ".mat ", START("MATLAB 5.0 MAT-file"), .open = mat_open},
    {"a .mat file", START("MATLAB 7.3 MAT-file"), .open = hdf5_open},
    {"a .mat file", .confirm = is_mat4, .open = mat_open},
    {"Octave's own format", START("# Created by Octave"), .remedy = "save it with save -v7"},
    {"Octave's own format", START("Octave-1-"), .remedy = "save it with save -v7"},
    {"HDF5", ".h5 .hdf5 .he5 .nxs ", START(HDF5_MAGIC), .open = hdf5_open},
    {"HDF5", .confirm = is_late_hdf5, .open = hdf5_open},
    {"a zip archive", ".npz .zip ", START("PK\3\4?\0"), .open = archive_open},
    {"a tar archive", ".sigmf .tar ", .confirm = is_tar, .open = archive_open},

    {"gzip data", ".gz .tgz ", START("\x1f\x8b\x08"), is_gzip, .remedy = UNPACK("zcat")},
    {"bzip2 data", ".bz2 ", START("BZh?1AY&SY"), .remedy = UNPACK("bzcat")},
    {"xz data", ".xz .lzma ", START("\xfd" "7zXZ\0"), .remedy = UNPACK("xzcat")},
    {"zstd data", ".zst ", START("\x28\xb5\x2f\xfd"), is_zstd, .remedy = UNPACK("zstdcat")},
    {"lz4 data", ".lz4 ", START("\x04\x22\x4d\x18"), .remedy = UNPACK("lz4cat")},
    {"a 7z archive", ".7z ", START("7z\xbc\xaf\x27\x1c"), .remedy = "unpack it"},
    {"a RAR archive", ".rar ", START("Rar!\x1a\x07"), .remedy = "unpack it"},

    {"a LeCroy oscilloscope's trace", ".trc ", START("#9?????????WAVEDESC"), .remedy = EXPORT},
    {"a LeCroy oscilloscope's trace", START("WAVEDESC"), .remedy = EXPORT},
    {"an oscilloscope's trace", ".wfm .psdata ", START("??:WFM#"), .remedy = EXPORT},
    {"a Tektronix oscilloscope's trace", ".isf ", START(":WFMP"), .remedy = EXPORT},
    {"a Keysight oscilloscope's trace", START("AG10????????"), is_scope_bin, .remedy = EXPORT},
    {"a Keysight oscilloscope's trace", START("AG0?????????"), is_scope_bin, .remedy = EXPORT},
    {"a Rigol oscilloscope's trace", START("RG0?????????"), is_scope_bin, .remedy = EXPORT},
    {"TDMS", ".tdms ", START("TDSm????\x68\x12\0\0"), .remedy = CONVERT},
    {"TDMS", START("TDSm????\x69\x12\0\0"), .remedy = CONVERT},
    {"ASAM MDF", ".mf4 .mdf ", START("MDF     "), .remedy = CONVERT},
    {"a universal file (UFF)", ".uff .unv ", START("    -1\n"), is_uff, .remedy = CONVERT},
    {"PSRDADA", ".dada ", .confirm = text_is_dada, .remedy = CONVERT},
    {"a SIGPROC filterbank", ".fil ", START("\x0c\0\0\0HEADER_START"), .remedy = CONVERT},
    {"FITS", ".fits .fit ", START("SIMPLE  ="), .remedy = CONVERT},
    {"GUPPI", .confirm = is_guppi, .remedy = CONVERT},
    {"EDF", ".edf .bdf ", .remedy = CONVERT},
    {"a BLUE file", START("BLUEEEEI"), .remedy = CONVERT},
    {"a BLUE file", START("BLUEIEEE"), .remedy = CONVERT},
    {"SDRangel's .sdriq", ".sdriq ", .remedy = "convert it to SigMF or WAV"},
    {"a SigMF collection", ".sigmf-collection ", .remedy = "name one of its recordings"},
    {"SEG-Y", ".sgy .segy ", .remedy = CONVERT},
    {"netCDF 3", ".nc ", START("CDF\1\0"), .remedy = "convert it with nccopy -k nc4"},
    {"netCDF 3", START("CDF\2\0"), .remedy = "convert it with nccopy -k nc4"},
    {"NRRD", ".nrrd ", START("NRRD000"), .remedy = CONVERT},
    {"NIfTI", ".nii ", .remedy = CONVERT},
    {"DICOM", ".dcm ", .confirm = is_dicom, .remedy = CONVERT},
    {"Parquet", ".parquet ", START("PAR1\x15"), .remedy = CONVERT},
    {"a Python pickle", ".pkl .pickle ", START("\x80?\x95????\0\0\0\0"), .remedy = CONVERT},
    {"a spreadsheet", ".xls .xlsx .ods ", START("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), .remedy = "save it as CSV"},
    {"a packet capture", ".pcap .pcapng ", START("\xd4\xc3\xb2\xa1\2\0"), .remedy = CONVERT},
    {"a packet capture", START("\n\r\r\n????\x4d\x3c\x2b\x1a"), .remedy = CONVERT},
    {"a PNG picture", ".png ", START("\x89PNG\r\n"), .remedy = CONVERT},
    {"a JPEG picture", ".jpg .jpeg .jp2 ", START("\xff\xd8\xff???JFIF"), .remedy = CONVERT},
    {"a JPEG picture", START("\xff\xd8\xff???Exif"), .remedy = CONVERT},
    {"a GIF picture", ".gif ", START("GIF8?a"), .remedy = CONVERT},
    {"a BMP picture", ".bmp ", START("BM????\0\0\0\0??\0\0\x28\0\0\0"), .remedy = CONVERT},
    {"a Netpbm picture", ".pgm .ppm ", START("P5\n"), is_netpbm, .remedy = CONVERT},
    {"PDF", ".pdf ", START("%PDF-"), .remedy = CONVERT},
    {"an MP4 file", ".mp4 .m4a .mov ", START("\0\0\0?ftyp"), .remedy = CONVERT},
    {"a Matroska file", ".mkv .webm ", START("\x1a\x45\xdf\xa3"), .remedy = CONVERT},
    {"an AVI film", ".avi ", START("RIFF????AVI "), .remedy = CONVERT},
    {"a WebP picture", ".webp ", START("RIFF????WEBP"), .remedy = CONVERT},
    {"text in UTF-16", START("\xff\xfe"), is_utf16, .remedy = "save it in UTF-8"},
    {"text in UTF-16", START("\xfe\xff"), is_utf16, .remedy = "save it in UTF-8"},
    {"plain text", ".csv .tsv .txt .json .xml .lvm ", .open = csv_open},
};
/* clang-format on */

const struct file_kind *kind_by_content(struct infile *file)
{
    for (const struct file_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if ((kind->start || kind->confirm) && infile_has(file, 0, kind->start, kind->start_bytes) &&
            (!kind->confirm || kind->confirm(file)))
            return kind;
    return NULL;
}

const struct file_kind *kind_by_name(const char *path)
{
    const char *suffix = strrchr(basename(path), '.');

    for (const struct file_kind *kind = kinds; suffix && kind < kinds + COUNT_OF(kinds); kind++)
        for (struct text rest = text_of(kind->suffixes ? kind->suffixes : "");
             !text_is_empty(rest);)
            if (text_is(text_take(&rest, " "), suffix))
                return kind;
    return NULL;
}
