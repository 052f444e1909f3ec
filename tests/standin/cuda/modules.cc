// Modules and launches. An image is a shared library for the host, from the stand-in NVRTC.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include "driver.h"
#include "image.h"

namespace standin {

static thread_local CUmod_st* loading_module;

void standin_register(const KernelInfo* kernel) { loading_module->functions.push_back({loading_module, kernel}); }

static std::string library_in(const void* image) {
    const char* bytes = (const char*)image;
    if (!strncmp(bytes, ptx_heading, strlen(ptx_heading))) return from_ptx(bytes);
    auto* header = (const Elf64_Ehdr*)image;
    if (strncmp(bytes, ELFMAG, SELFMAG) || header->e_machine == EM_CUDA) {
        refuse(CUDA_ERROR_INVALID_IMAGE, "the image is not from the stand-in's NVRTC");
    }
    return {bytes, header->e_shoff + size_t(header->e_shnum) * header->e_shentsize};
}

// Each load has a file of its own, and so its own `__device__` variables.
static CUmod_st* load_module(Context& context, const void* image) {
    std::string library = library_in(image);
    std::string path = temporary_folder() + "/standin-module-XXXXXX";
    int file = mkstemp(path.data());
    if (file < 0 || write(file, library.data(), library.size()) != std::ssize(library)) {
        violation("cannot write %s", path.c_str());
    }
    close(file);
    loading_module = new CUmod_st(&context);
    loading_module->library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    unlink(path.c_str());
    if (!loading_module->library) refuse(CUDA_ERROR_INVALID_IMAGE, "%s", dlerror());
    return loading_module;
}

static CUmod_st& module_of(CUmodule module) {
    if (!module) throw CUDA_ERROR_INVALID_HANDLE;
    if (module->is_gone()) violation("%s: the module has been unloaded", entry_point);
    return *module;
}

void* module_symbol(CUmodule module, const char* name) { return dlsym(module_of(module).library, name); }

// As on a GPU, a kernel that is not `extern "C"` goes by its mangled name.
static CUfunc_st* find_function(CUmod_st& module, const char* name) {
    void* symbol = dlsym(module.library, name);
    for (CUfunc_st& function : module.functions) {
        bool is_lowered = std::string(name).starts_with(lowered_prefix);
        if (is_lowered && !strcmp(name, function.info->name)) symbol = (void*)function.info->function;
    }
    // The first entry is that of the definition, which knows the launch bounds.
    for (CUfunc_st& function : module.functions) {
        if ((void*)function.info->function == symbol) return &function;
    }
    throw CUDA_ERROR_NOT_FOUND;
}

static void check_shape(const Launch& launch) {
    auto [x, y, z] = launch.threads;
    size_t threads = size_t(x) * y * z;
    if (!threads || x > max_threads || y > max_threads || z > 64 || threads > launch.function->info->max_threads) {
        refuse(CUDA_ERROR_INVALID_VALUE, "blocks of (%u, %u, %u) threads", x, y, z);
    }
    Index blocks = launch.blocks;
    if (!blocks.x || !blocks.y || !blocks.z || blocks.x > 0x7fffffff || blocks.y > 65535 || blocks.z > 65535) {
        refuse(CUDA_ERROR_INVALID_VALUE, "a grid of (%u, %u, %u) blocks", blocks.x, blocks.y, blocks.z);
    }
    if (launch.shared_bytes > launch.function->dynamic_shared_limit) {
        refuse(CUDA_ERROR_INVALID_VALUE, "%zu bytes of dynamic shared memory", launch.shared_bytes);
    }
}

// Checks each word that points into an allocation, in a struct too, and makes it the host's.
static void translate_pointers(std::string& parameter, const Launch& launch) {
    for (size_t at = 0; at + sizeof(CUdeviceptr) <= parameter.size(); at += sizeof(CUdeviceptr)) {
        CUdeviceptr word;
        memcpy(&word, &parameter[at], sizeof word);
        if (!is_device_address(word) || !block_at(host_address(word))) continue;
        checked_block(launch.function->info->name, launch.function->module->context, word, 0);
        word &= ~device_bit;
        memcpy(&parameter[at], &word, sizeof word);
    }
}

static void queue_launch(Stream& stream, Launch launch, void** parameters) {
    Context* context = module_of(launch.function->module).context;
    if (context != stream.context) {
        violation("cuLaunchKernel: wrong device: the kernel is of device %d, and the stream of device %d",
                  context->ordinal, stream.context->ordinal);
    }
    check_shape(launch);
    for (const Size* size = launch.function->info->parameter_sizes; *size; size++) {
        if (!parameters) refuse(CUDA_ERROR_INVALID_VALUE, "the kernel's parameters are missing");
        translate_pointers(launch.parameters.emplace_back((const char*)*parameters++, *size), launch);
    }
    push(stream, [context, launch = std::move(launch)]() mutable {
        if (CUresult fault = run_kernel(launch)) context->sticky = fault;
        return true;
    });
}

static void describe_parameter(const KernelInfo& kernel, size_t index, size_t* offset, size_t* bytes) {
    size_t end = 0;
    for (size_t at = 0; at <= index; at++) {
        size_t size = kernel.parameter_sizes[at];
        if (!size) throw CUDA_ERROR_INVALID_VALUE;
        size_t alignment = kernel.parameter_alignments[at];
        *offset = (end + alignment - 1) / alignment * alignment;
        end = *offset + size;
    }
    if (bytes) *bytes = end - *offset;
}

static int function_attribute(const CUfunc_st& function, CUfunction_attribute which) {
    switch (which) {
        case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return function.info->max_threads;
        case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.dynamic_shared_limit;
        // The stand-in cannot tell one kernel's `__shared__` variables from its neighbours'.
        case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return 0;
        default: violation("the stand-in lacks function attribute %d", which);
    }
}

}  // namespace standin

using namespace standin;

CUresult cuModuleLoadData(CUmodule* module, const void* image) { SERVE(*module = load_module(current(), image)); }

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
    return cuModuleLoadData(module, image);
}

// The library stays mapped: unloading one with thread-local storage races with other threads.
CUresult cuModuleUnload(CUmodule module) {
    SERVE(current(); module_of(module).is_destroyed = true; drain(lock, *module->context));
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    SERVE(current(); *function = find_function(module_of(module), name));
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
    SERVE(module_of(function->module); describe_parameter(*function->info, index, offset, bytes));
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
    SERVE(module_of(function->module); *value = function_attribute(*function, which));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
    if (which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        violation("the stand-in cannot set function attribute %d", which);
    }
    if (size_t(value) > max_shared_bytes) return CUDA_ERROR_INVALID_VALUE;
    SERVE(module_of(function->module); function->dynamic_shared_limit = value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
    if (!function) return CUDA_ERROR_INVALID_HANDLE;
    if (extra) violation("the stand-in takes a kernel's parameters only one by one");
    Launch launch{function, {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes, {}};
    SERVE(queue_launch(current_stream(stream), launch, parameters));
}
