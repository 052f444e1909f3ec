// What the stand-in NVRTC hands to the stand-in driver. A "cubin" is a shared library for the host.
#pragma once

#include <cstdlib>
#include <cstring>
#include <string>

namespace standin {

// Starts the lowered name of each name expression.
constexpr const char* lowered_prefix = "_Zstandin";

// "PTX" has to be text, so it is this line and the library, four bits to a letter.
constexpr const char* ptx_heading = "// stand-in PTX\n";

inline std::string to_ptx(const std::string& library) {
    std::string text = ptx_heading;
    for (unsigned char byte : library) text += {char('a' + byte / 16), char('a' + byte % 16)};
    return text;
}

inline std::string from_ptx(const char* text) {
    std::string library;
    for (text += strlen(ptx_heading); text[0] && text[1]; text += 2) {
        library += char((text[0] - 'a') * 16 + text[1] - 'a');
    }
    return library;
}

inline std::string temporary_folder() { return getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"; }

}  // namespace standin
