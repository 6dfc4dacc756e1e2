# cmake -DNM=<nm> -DLIBRARIES=<list> -DOUTPUT=<file> -P Remainder.cmake
#
# Writes a weak definition of every function of CUDA's that the libraries import. A real one would
# crash on the mock's handles, so one that the mock does not simulate ends the process by name.

# These need no card, and are left to the real libraries.
set(real "GetError(Name|String)$|GetLastErrorString|GetResultString|(Lt|nn|ti)Get(Cudart)?Version")
# These only set or describe what no simulated time depends on, and succeed.
set(ignored
  "^__cuda(Un)?[Rr]egister"
  "^cuda(FuncSetAttribute|StreamDestroy|ThreadExchangeStreamCaptureMode)$"
  "^cublasSet(MathMode|PointerMode|Workspace)"
  "^cublasLtMatmul(Desc|Preference)"
  "^cudnn(Create|Destroy|Set|Restore)(Convolution|Dropout)"
  "^cupti(Activity(Enable|Pop|Push|SetAttribute)|Enable|Subscribe|Unsubscribe)")
list(JOIN ignored "|" ignored)

execute_process(COMMAND "${NM}" --dynamic --undefined-only ${LIBRARIES}
  OUTPUT_VARIABLE imports COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " (__cuda|cuda|cublas|cudnn|cupti)[A-Z][A-Za-z0-9_]*" names "${imports}")
list(TRANSFORM names STRIP)
list(REMOVE_DUPLICATES names)
list(FILTER names EXCLUDE REGEX "${real}")

set(code "#include \"behaviour.h\"\n")
foreach(name IN LISTS names)
  set(body "mock_gpu::die(\"${name} is not simulated\");")
  if(name MATCHES "${ignored}")
    set(body "return 0;")
  endif()
  string(APPEND code "extern \"C\" [[gnu::weak]] long ${name}() { ${body} }\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}")
