// Shows each program to NVIDIA's own NVRTC too, since g++ accepts much that it refuses.
#include <dlfcn.h>
#include <nvrtc.h>

#include "compiler.h"
#include "standin.h"

namespace standin {

static std::string toolkit() {
    const char* wheels = getenv("MESHELL_TEST_CUDA_WHEELS");
    if (!wheels) violation("MESHELL_TEST_CUDA_WHEELS is unset; source tests/setup.sh");
    return std::string(wheels) + "/nvidia/cu13";
}

// NVRTC looks for its builtins by name alone, which works only if they are open already.
static void* open_real() {
    void* library = nullptr;
    for (const char* file : {"/lib/libnvrtc-builtins.so.13.0", "/lib/libnvrtc.so.13"}) {
        library = dlopen((toolkit() + file).c_str(), RTLD_NOW | RTLD_LOCAL);
        if (!library) violation("%s", dlerror());
    }
    return library;
}

#define REAL(name) ((decltype(name)*)dlsym(library, #name))

static bool compiles_for(_nvrtcProgram& program, const char* architecture) {
    static void* library = open_real();
    // For its cache it would use private entry points of the driver, which the stand-in lacks.
    std::vector<const char*> headers, header_names, options = {architecture, "--no-cache"};
    for (auto& [name, text] : program.headers) header_names.push_back(name.c_str()), headers.push_back(text.c_str());
    for (const std::string& option : program.options) options.push_back(option.c_str());
    std::string includes[] = {"-I" + toolkit() + "/include", "-I" + toolkit() + "/include/cccl"};
    for (const std::string& option : includes) options.push_back(option.c_str());

    nvrtcProgram real;
    REAL(nvrtcCreateProgram)(&real, program.source.c_str(), program.name.c_str(), headers.size(), headers.data(),
                             header_names.data());
    for (auto& [expression, lowered] : program.lowered) REAL(nvrtcAddNameExpression)(real, expression.c_str());
    nvrtcResult result = REAL(nvrtcCompileProgram)(real, options.size(), options.data());
    if (result) {
        size_t size;
        REAL(nvrtcGetProgramLogSize)(real, &size);
        program.log.resize(size - 1);
        REAL(nvrtcGetProgramLog)(real, program.log.data());
    }
    REAL(nvrtcDestroyProgram)(&real);
    return !result;
}

// Code that is to be linked includes NVSHMEM's headers, which take seconds; it has its own test.
bool real_nvrtc_accepts(_nvrtcProgram& program) {
    if (program.is_relocatable) return true;
    return compiles_for(program, "-arch=sm_80") && compiles_for(program, "-arch=sm_90");
}

}  // namespace standin
