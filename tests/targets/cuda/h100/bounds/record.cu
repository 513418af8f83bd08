// Makes the launches of launches.txt, for Nsight Compute or for their times.
//
//   nvcc -cubin -arch=sm_90a bounds.cu -o kernels.cubin && nvcc record.cu -lcuda -o record
//   record times|cold|warm SECONDS < launches.txt
#include <cuda.h>
#include <cudaProfiler.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <iostream>
#include <map>
#include <sstream>
#include <vector>

static void check(CUresult result) {
  if (result != CUDA_SUCCESS) {
    std::fprintf(stderr, "CUDA error %d\n", result);
    std::exit(1);
  }
}

int main(int, char** words) {
  const std::string mode = words[1];
  const std::time_t deadline = std::time(nullptr) + std::stoi(words[2]);
  CUcontext context;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  CUevent start, stop;
  check(cuEventCreate(&start, 0));
  check(cuEventCreate(&stop, 0));
  std::map<std::string, CUmodule> modules;
  for (std::string line; std::getline(std::cin, line) && std::time(nullptr) < deadline;) {
    std::istringstream in(line);
    std::string label, file, name;
    unsigned grid[3], block[3], shared;
    if (line[0] == '#' || !(in >> label >> file >> name >> grid[0] >> grid[1] >> grid[2] >>
                            block[0] >> block[1] >> block[2] >> shared)) {
      continue;
    }
    if (modules.count(file) == 0) {
      check(cuModuleLoad(&modules[file], (file + ".cubin").c_str()));
    }
    CUfunction kernel;
    check(cuModuleGetFunction(&kernel, modules[file], name.c_str()));
    check(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared));
    CUdeviceptr values[16] = {};
    void* arguments[16];
    std::vector<CUdeviceptr> arrays;
    for (int i = 0; i < 16; ++i) {
      arguments[i] = &values[i];
      if (std::string word; in >> word && word[0] == '*') {
        const std::size_t bytes = std::stoull(word.substr(1));
        check(cuMemAlloc(&values[i], bytes));
        check(cuMemsetD8(values[i], 0, bytes));
        arrays.push_back(values[i]);
      } else if (!word.empty()) {
        values[i] = std::stoull(word);
      }
    }
    const auto launch = [&](int times) {
      while (times-- > 0) {
        check(cuLaunchKernel(kernel, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                             shared, nullptr, arguments, nullptr));
      }
    };
    const auto seconds_of = [&](int times) {
      float milliseconds;
      check(cuEventRecord(start, nullptr));
      launch(times);
      check(cuEventRecord(stop, nullptr));
      check(cuEventSynchronize(stop));
      check(cuEventElapsedTime(&milliseconds, start, stop));
      return milliseconds / 1e3 / times;
    };
    if (mode == "times") {
      const int times = std::clamp(static_cast<int>(2e-3 / seconds_of(1)), 1, 100);
      int registers;
      check(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel));
      std::printf("%s %d %.4g\n", label.c_str(), registers,
                  std::min(seconds_of(times), seconds_of(times)));
    } else {
      launch(mode == "warm" ? 2 : 0);
      check(cuProfilerStart());
      launch(1);
      check(cuProfilerStop());
    }
    check(cuCtxSynchronize());
    std::for_each(arrays.begin(), arrays.end(), cuMemFree);
  }
}
