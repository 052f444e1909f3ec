#pragma once

#include <map>
#include <string>
#include <vector>

struct _nvrtcProgram {
    std::string source, name;
    std::map<std::string, std::string> headers;
    // From each name expression to its lowered name.
    std::map<std::string, std::string> lowered;
    // All but the architecture.
    std::vector<std::string> options;
    bool is_compiled = false, has_cubin = false, is_relocatable = false;
    std::string log, library;
};

namespace standin {

// Turns preprocessed CUDA C++ into C++ that registers its kernels. Lines keep their numbers.
std::string rewrite(const std::string& source);

// Whether it compiles for sm_80 and sm_90. If not, the program gets that log.
bool real_nvrtc_accepts(_nvrtcProgram& program);

// Fills in the program's library, or else its log. `flags` are for the preprocessor.
bool build(_nvrtcProgram& program, const std::vector<std::string>& flags);

}  // namespace standin
