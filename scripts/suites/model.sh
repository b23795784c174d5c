# Checks the message queue's and the pool's protocols with spin, and that injected faults are found.
need_command spin spin

# usage: check_model MODEL CONFIG FAULT deadlocks|cycles
# Searches every state. Fails unless the search finds an error exactly if FAULT is not 0.
check_model() {
  local name=$1-$2-$3-$4 model=$PWD/test/model/$1.pml mode=-DSAFETY search=() optimization=-O0
  local options
  read -ra options < <(sed -n "s/^ \* \(LONG_\)\?CONFIG $2: //p" "$model")
  [[ $4 == deadlocks ]] || mode=-DNP search=(-l)
  ! grep -q "LONG_CONFIG $2:" "$model" || optimization=-O2
  mkdir -p "build/model/$name"
  cd "build/model/$name" || return
  spin -a -DFAULT="$3" "${options[@]}" "$model" >log &&
    cc -w $optimization $mode -DNOFAIR -DMEMLIM=8192 pan.c -o pan &&
    ./pan "${search[@]}" -n -w22 >>log
  if (($3 > 0)) && grep -q 'errors: 1' log; then
    echo "$1: found: $(sed -n "s/^ \* FAULT $3 $2: //p" "$model")"
  elif (($3 == 0)) && grep -q 'errors: 0' log && ! grep -qi 'not completed\|too small' log; then
    echo "$1, $2: no $4 in $(awk '/states, stored/ {print $1}' log) states"
  else
    cat log >&2
    echo "$name failed; its trail, if any, is in build/model/$name" >&2
    return 1
  fi
}
export -f check_model

# Prints the arguments of check_model, a line for each search. Each model has a finite amount of
# work, so any cycle is a livelock.
list_searches() {
  local config=CONFIG model
  [[ -z ${GYRE_TEST_LONG+set} ]] || config='\(LONG_\)*CONFIG'
  for model in pool message_queue serial_queue work_cancel queue_limit; do
    grep "^ \* $config [a-z_]*:" test/model/$model.pml |
      sed "s/.*CONFIG \([a-z_]*\):.*/$model \1 0 deadlocks\n$model \1 0 cycles/"
    sed -n -e "s/^ \* FAULT \([0-9]*\) \([a-z_]*\):.*endless cycle.*/$model \2 \1 cycles/p" \
      -e "s/^ \* FAULT \([0-9]*\) \([a-z_]*\):.*/$model \2 \1 deadlocks/p" test/model/$model.pml
  done
}

list_searches | xargs -L 1 -P "$(nproc)" bash -c 'check_model "$@"' check_model
