// NVRTC's entry points.
#include <nvrtc.h>

#include <algorithm>

#include "compiler.h"
#include "image.h"

namespace standin {

static const int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

// The options that change nothing here. Any other is refused, as NVRTC refuses what it lacks.
static const char* const ignored_options[] = {
    "-std=", "--std=", "-rdc=", "--relocatable-device-code=", "-default-device", "--device-as-default-execution-space",
    "-fmad=", "--fmad=", "-lineinfo", "--generate-line-info", "-use_fast_math", "--use_fast_math", "-w",
    "--disable-warnings", "-diag-suppress", "--diag-suppress", "--device-int128", "-device-int128",
};

static bool value_of(const std::string& option, std::initializer_list<const char*> names, std::string& value) {
    for (const char* name : names) {
        if (option.starts_with(name)) return value = option.substr(strlen(name)), true;
    }
    return false;
}

static bool read_option(_nvrtcProgram& program, const std::string& option, std::vector<std::string>& flags) {
    std::string value;
    if (value_of(option, {"--gpu-architecture=", "-arch="}, value)) {
        program.has_cubin = value.starts_with("sm_");
        if (!value_of(std::string(value), {"sm_", "compute_"}, value)) return false;
        flags.push_back("-D__CUDA_ARCH__=" + std::to_string(atoi(value.c_str()) * 10));
        return std::count(std::begin(architectures), std::end(architectures), atoi(value.c_str()));
    }
    program.options.push_back(option);
    program.is_relocatable |= option == "-rdc=true" || option == "--relocatable-device-code=true";
    if (value_of(option, {"--include-path=", "-I"}, value)) return flags.push_back("-I" + value), true;
    if (value_of(option, {"--define-macro=", "-D"}, value)) return flags.push_back("-D" + value), true;
    return std::ranges::any_of(ignored_options, [&](const char* known) { return option.starts_with(known); });
}

static nvrtcResult give_size(size_t size, size_t* out) { return *out = size, NVRTC_SUCCESS; }

static nvrtcResult give_text(const std::string& text, char* out) {
    return memcpy(out, text.c_str(), text.size() + 1), NVRTC_SUCCESS;
}

}  // namespace standin

using namespace standin;

nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }

nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return *count = std::size(architectures), NVRTC_SUCCESS; }

nvrtcResult nvrtcGetSupportedArchs(int* list) { return std::ranges::copy(architectures, list), NVRTC_SUCCESS; }

const char* nvrtcGetErrorString(nvrtcResult result) {
    switch (result) {
        case NVRTC_SUCCESS: return "NVRTC_SUCCESS";
        case NVRTC_ERROR_INVALID_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
        case NVRTC_ERROR_COMPILATION: return "NVRTC_ERROR_COMPILATION";
        case NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID: return "NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID";
        default: return "NVRTC_ERROR unknown";
    }
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int header_count,
                               const char* const* headers, const char* const* header_names) {
    if (!source || header_count < 0) return NVRTC_ERROR_INVALID_INPUT;
    *program = new _nvrtcProgram;
    (*program)->source = source;
    (*program)->name = name && *name ? name : "default_program";
    for (int at = 0; at < header_count; at++) (*program)->headers[header_names[at]] = headers[at];
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
    if (!*program) return NVRTC_ERROR_INVALID_PROGRAM;
    delete *program;
    *program = nullptr;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* expression) {
    if (program->is_compiled) return NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION;
    program->lowered.emplace(expression, lowered_prefix + std::to_string(program->lowered.size()));
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* expression, const char** lowered) {
    if (!program->is_compiled) return NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION;
    if (!program->lowered.contains(expression)) return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
    *lowered = program->lowered[expression].c_str();
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char* const* options) {
    std::vector<std::string> flags;
    for (int at = 0; at < option_count; at++) {
        if (read_option(*program, options[at], flags)) continue;
        program->log = std::string("nvrtc: error: unrecognized option ") + options[at] + " found\n";
        return NVRTC_ERROR_INVALID_OPTION;
    }
    program->is_compiled = true;
    return build(*program, flags) ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
    return give_size(program->log.size() + 1, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give_text(program->log, log); }

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
    return give_size(to_ptx(program->library).size() + 1, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) { return give_text(to_ptx(program->library), ptx); }

// A virtual architecture yields no cubin.
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
    return give_size(program->has_cubin ? program->library.size() : 0, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
    if (program->has_cubin) program->library.copy(cubin, program->library.size());
    return NVRTC_SUCCESS;
}
